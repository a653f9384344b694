/* The characters of a text, and which of them are safe to show. Nothing here allocates, so the log can use
 * it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads one character of valid UTF-8 and gives its size in bytes, or 0 if none starts here. */
size_t text_decode(const char *bytes, size_t length, uint32_t *ret_character);

/*
 * Writes `text` to `out` with \xNN or \uNNNN for whatever a terminal would act on: controls, invalid bytes
 * and changes of writing direction. What does not fit is cut and ends in "...". Gives `out`; `size` is at
 * least 16.
 */
char *text_printable(char *out, size_t size, const char *text);

/* Whether a terminal would act on the character, rather than show it. */
bool text_is_control(uint32_t character);
