/* A code object's table of lines, as CPython's Objects/lnotab_notes.txt and locations.md describe it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `instruction` is in bytes. Gives 0 for one that has no line. */
uint32_t python_line_of(unsigned minor, const void *table, size_t size, int32_t first_line,
                        int32_t instruction);
