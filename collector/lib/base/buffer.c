#include "lib/base/buffer.h"

#include "lib/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    UINT64_DIGITS = 20
};

void buffer_release(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){ 0 };
}

void buffer_grow(struct buffer *buffer, size_t size)
{
    buffer->capacity = MAX(buffer->length + size + 1, MAX(buffer->capacity * 2, 128));
    buffer->data = must_realloc(buffer->data, buffer->capacity, 1);
    buffer->data[buffer->length] = '\0';
}

void buffer_add_format(struct buffer *buffer, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(buffer_reserve(buffer, room), room + 1, format, arguments);
        va_end(arguments);
        if (length < 0 || (size_t)length <= room) {
            buffer_commit(buffer, (size_t)MAX(length, 0));
            return;
        }
        room = (size_t)length;
    }
}

/* Two digits at a time, as each division waits for the one before. */
static void add_digits(struct buffer *buffer, uint64_t number, unsigned at_least)
{
    char digits[UINT64_DIGITS];
    char *end = digits + sizeof digits, *first = end;

    memset(digits, '0', sizeof digits);
    for (; number > 0; number /= 100) {
        unsigned pair = (unsigned)(number % 100);
        *--first = (char)('0' + pair % 10);
        *--first = (char)('0' + pair / 10);
    }
    first += first < end && *first == '0';
    size_t count = MAX((size_t)(end - first), MIN(at_least, sizeof digits));
    buffer_add(buffer, end - count, count);
}

void buffer_add_unsigned(struct buffer *buffer, uint64_t number)
{
    add_digits(buffer, number, 1);
}

void buffer_add_fixed(struct buffer *buffer, uint64_t number, unsigned decimals)
{
    uint64_t scale = 1;
    for (unsigned i = 0; i < decimals; i++)
        scale *= 10;

    uint64_t fraction = number % scale;
    for (; decimals > 1 && fraction % 10 == 0; decimals--)
        fraction /= 10;
    add_digits(buffer, number / scale, 1);
    buffer_add_char(buffer, '.');
    add_digits(buffer, fraction, MAX(decimals, 1));
}

void buffer_drop(struct buffer *buffer, size_t size)
{
    if (size == 0)
        return;
    buffer->length -= size;
    memmove(buffer->data, buffer->data + size, buffer->length + 1);
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
    if (length < buffer->length) {
        buffer->length = length;
        buffer->data[length] = '\0';
    }
}

char *buffer_take(struct buffer *buffer)
{
    char *text = must_realloc(buffer->data, buffer->length + 1, 1);
    text[buffer->length] = '\0';
    *buffer = (struct buffer){ 0 };
    return text;
}
