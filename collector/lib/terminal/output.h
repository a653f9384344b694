/* Standard output. What is printed is text that is safe on a terminal, whatever bytes a name holds. */
#pragma once

#include "lib/base/buffer.h"

#include <stdarg.h>

/* Formats, then makes the result printable. Gives a string to free. */
char *output_printable(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/* Adds one printable line. */
void output_add_line(struct buffer *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* The columns that default output keeps within. */
#define OUTPUT_WIDTH 100

/* The same, broken at spaces into indented lines of at most `width` bytes. A longer word stays whole. */
void output_add_paragraph(struct buffer *out, int indent, size_t width, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* These give the exit status, having said why if the write failed. */
int output_print(const struct buffer *out);
int output_print_version(void);
