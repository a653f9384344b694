/* Strings, and making other people's bytes safe to keep. */
#pragma once

#include "lib/base/utf8.h"

#include <string.h>

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if `text` does not start with it. */
const char *text_after(const char *text, const char *prefix);

/* Cuts white space, the no-break space included, off both ends in place. */
char *text_trim(char *text);

/* A new string of valid UTF-8 of at most `limit` bytes, in which U+FFFD stands for each NUL or invalid byte.
 */
char *text_valid_copy(const char *bytes, size_t length, size_t limit);

/* All of the text as text_printable writes it, to free. */
char *text_printable_copy(const char *text);
