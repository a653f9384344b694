/* One unit's part of .debug_line. A zeroed struct is empty. */
#pragma once

#include "worker/symbolizer/spans.h"
#include "worker/symbolizer/unit.h"

struct line_paths {
    struct line_path {
        const char *text;
        uint64_t folder; /* a file's: its place among the folders */
    } * items;
    size_t count;
};

struct line_table {
    const char *unit_folder;
    struct line_paths folders, files;
    struct spans rows;
};

void line_table_read(struct line_table *table, const struct unit *unit, const struct entry *root);
void line_table_release(struct line_table *table);

bool line_table_find(const struct line_table *table, uint64_t address, uint64_t *ret_file,
                     uint64_t *ret_line);

/* To free; "" if the table has no such file. */
char *line_table_path(const struct line_table *table, uint64_t file);
