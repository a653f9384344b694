/*
 * Allocation that cannot fail: it aborts instead. Every size that comes from outside is checked against a
 * limit first, so running out here means that the host has.
 */
#pragma once

#include "lib/base/macros.h"

#include <stddef.h>

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

NEVER_NULL void *must_calloc(size_t count, size_t size);
NEVER_NULL void *must_realloc(void *memory, size_t count, size_t size);
NEVER_NULL void *must_copy(const void *memory, size_t size);
NEVER_NULL char *must_strdup(const char *text);
NEVER_NULL char *must_strndup(const char *text, size_t length);
NEVER_NULL char *must_format(const char *format, ...) PRINTF_LIKE(1, 2);

/* A zeroed object, or array of objects. */
#define NEW(type) ((type *)must_calloc(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)must_calloc(count, sizeof(type)))

/* Makes room for one more element in an array that only ever grew through this function. */
NEVER_NULL void *array_make_room(void *array, size_t count, size_t size);

/* Adds an element to `array`, counts it in `count`, and gives its address. */
#define ARRAY_APPEND(array, count)                                                                           \
    ((array) = array_make_room(array, count, sizeof(typeof(*(array)))), &(array)[(count)++])
