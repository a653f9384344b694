#include "lib/base/memory.h"

#include "lib/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        log_error("out of memory");
        abort();
    }
    return memory;
}

void *must_calloc(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *must_realloc(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

void *must_copy(const void *memory, size_t size)
{
    void *copy = checked(malloc(MAX(size, 1)));
    return size > 0 ? memcpy(copy, memory, size) : copy;
}

char *must_strdup(const char *text)
{
    return checked(strdup(text));
}

char *must_strndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *must_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void *array_make_room(void *array, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if (array && (count & (count - 1)) != 0)
        return array;
    return must_realloc(array, count * 2, size);
}
