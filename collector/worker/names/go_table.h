/* The functions in Go's line table (pclntab), in the formats of Go 1.2, 1.16, 1.18 and 1.20. */
#pragma once

#include "lib/base/cursor.h"
#include "worker/names/symbol_table.h"
#include "worker/unwinding/go_frames.h"

/* Since Go 1.18, the header of a 64-bit table holds the address of the first function here. */
#define GO_TABLE_TEXT_OFFSET 24

struct go_layout {
    uint64_t count;
    bool is_relative; /* addresses count from `text` */
    bool is_since_1_20;
    uint64_t text;
    size_t field_size;     /* of addresses and offsets in the index */
    struct cursor index;   /* each function's address and the offset of its record, then the last one's end */
    struct cursor records; /* each starts with the address again, and the offset of the name */
    struct cursor names;
    struct cursor units; /* for each package, the offsets of its files' names */
    struct cursor files;
    struct cursor values; /* lists of values that change along a function */
    uint8_t instruction_size;
    size_t flags_at; /* in a record, since Go 1.18 */
};

bool go_layout_read(const void *bytes, size_t length, struct go_layout *ret);

/* Whether the bytes start as a table does. */
bool go_table_starts(const void *bytes, size_t length);

/*
 * Fills an empty table and finishes it; malformed bytes leave it empty. Since Go 1.18 addresses count from
 * the first function: `text` is its address, for a header that has 0 there.
 */
void go_table_read(const void *bytes, size_t length, uint64_t text, struct symbol_table *table);

/* The same for the sizes of frames. Before Go 1.18 a table gives none: it does not mark switches of stack. */
void go_table_read_frames(const void *bytes, size_t length, uint64_t text, struct go_frames *frames);

/* Whether go_table_read needs `text`. */
bool go_table_lacks_text(const void *bytes, size_t length);
