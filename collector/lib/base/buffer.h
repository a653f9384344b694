/* Bytes that grow at the end. A zeroed struct is an empty buffer; a NUL always follows what was added. */
#pragma once

#include "lib/base/macros.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

void buffer_release(struct buffer *buffer);
#define AUTO_BUFFER __attribute__((cleanup(buffer_release)))

void buffer_grow(struct buffer *buffer, size_t size);

/* Gives room for `size` more bytes, of which buffer_commit then adds those that were filled. */
static inline char *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (!buffer->data || buffer->capacity - buffer->length <= size)
        buffer_grow(buffer, size);
    return buffer->data + buffer->length;
}

static inline void buffer_commit(struct buffer *buffer, size_t size)
{
    buffer->length += size;
    buffer->data[buffer->length] = '\0';
}

/* Inline, as an interval's files are made of some 100 small pieces for each container. */
static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer_commit(buffer, size);
}

void buffer_add_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_add_unsigned(struct buffer *buffer, uint64_t number);

/* Adds number / 10^decimals exactly, with no more digits after the point than it needs, but at least one. */
void buffer_add_fixed(struct buffer *buffer, uint64_t number, unsigned decimals);

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_char(struct buffer *buffer, char character)
{
    buffer_add(buffer, &character, 1);
}

/* Removes the first `size` bytes. */
void buffer_drop(struct buffer *buffer, size_t size);

/* Keeps the first `length` bytes. */
void buffer_truncate(struct buffer *buffer, size_t length);

static inline const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

/* Hands the bytes over as a string to free, and leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);
