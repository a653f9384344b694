/* From an address to its source line and inlined functions, by the tables of Go 1.18 and later. */
#pragma once

#include "lib/base/buffer.h"
#include "worker/names/elf_file.h"
#include "worker/names/go_table.h"

struct go_lines {
    struct go_layout layout;
    struct cursor function_data; /* go:func.*, which has the trees of inlined calls */
};

/* They last as long as the file is open. False if it has none. */
bool go_lines_read(const struct elf_file *file, struct go_lines *ret);

/* Whether `function_data` has the trees that the table's first functions point to. */
bool go_lines_are_sound(const struct go_lines *lines);

/* Adds worker/symbolizer/source_frames.h. False if the address lies in no Go function. */
bool go_lines_find(const struct go_lines *lines, uint64_t address, struct buffer *frames);
