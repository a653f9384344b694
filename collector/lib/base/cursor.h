/*
 * Reads bytes that others wrote, in this machine's byte order. A read past the end gives zeros or NULL and
 * sets `failed`, which stays set: a caller reads all that it needs, and checks once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_make(const void *bytes, size_t length)
{
    return (struct cursor){ .at = bytes, .left = length };
}

/* The next `count` items of `size` bytes each. They need not be aligned. */
static inline const void *cursor_array(struct cursor *cursor, uint64_t count, size_t size)
{
    if (cursor->failed || count > cursor->left / size) {
        cursor->failed = true;
        return NULL;
    }
    const uint8_t *items = cursor->at;
    if (count == 0) /* `at` may be NULL */
        return items;
    cursor->at += count * size;
    cursor->left -= count * size;
    return items;
}

static inline const void *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    return cursor_array(cursor, size, 1);
}

static inline void cursor_copy(struct cursor *cursor, void *out, size_t size)
{
    const void *bytes = cursor_bytes(cursor, size);
    if (bytes)
        memcpy(out, bytes, size);
    else
        memset(out, 0, size);
}

#define DEFINE_CURSOR_READ(bits)                                                                             \
    static inline uint##bits##_t cursor_u##bits(struct cursor *cursor)                                       \
    {                                                                                                        \
        uint##bits##_t value;                                                                                \
        cursor_copy(cursor, &value, sizeof value);                                                           \
        return value;                                                                                        \
    }

DEFINE_CURSOR_READ(8)
DEFINE_CURSOR_READ(16)
DEFINE_CURSOR_READ(32)
DEFINE_CURSOR_READ(64)

/* A little-endian number of up to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    cursor_copy(cursor, &value, size);
    return value;
}

/* LEB128, in at most 10 bytes. */
static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_u8(cursor);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return is_signed && byte >= 0x40 ? value | ~UINT64_C(0x7f) << shift : value;
    }
    cursor->failed = true;
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)cursor_leb(cursor, true);
}

/* A copy that starts `offset` bytes later. */
static inline struct cursor cursor_from(struct cursor cursor, uint64_t offset)
{
    cursor_bytes(&cursor, offset);
    return cursor;
}

/* A string that ends within the bytes; "" if none does. */
static inline const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *end = cursor->left > 0 ? memchr(cursor->at, '\0', cursor->left) : NULL;
    const char *text = cursor_bytes(cursor, end ? (size_t)(end - cursor->at) + 1 : UINT64_MAX);
    return text ?: "";
}

/* Cuts the last `size` bytes off, and gives a cursor on them. */
static inline struct cursor cursor_split_tail(struct cursor *cursor, size_t size)
{
    if (cursor->failed || size > cursor->left) {
        cursor->failed = true;
        return *cursor;
    }
    cursor->left -= size;
    return cursor_make(cursor->at + cursor->left, size);
}
