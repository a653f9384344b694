/* Lines of text that arrive in pieces, as those of JIT maps and kallsyms do. */
#pragma once

#include "worker/names/symbol.h"

#include <stdbool.h>
#include <stddef.h>

/* A zeroed struct is at the start of a line. The end of a line that does not fit is dropped. */
struct lines {
    char text[SYMBOL_NAME_MAX + 64];
    size_t length;
};

typedef void line_handler(const char *line, void *userdata);

/* Hands over each line that these bytes complete, without its line end. */
void lines_add(struct lines *lines, const char *bytes, size_t length, line_handler *handle, void *userdata);

/* Reads a hexadecimal number, with or without 0x, and the blanks that must follow it. */
bool line_read_hex(const char **at, uint64_t *ret);
