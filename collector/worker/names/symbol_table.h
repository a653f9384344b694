/* Named ranges of addresses. A zeroed struct is empty. Add to it, finish it once, then look up. */
#pragma once

#include "lib/base/buffer.h"

#include <stdbool.h>

#define SYMBOLS_MAX ((size_t)2000000)
#define SYMBOL_NAMES_BYTES_MAX (128 * MIB)

enum symbol_binding {
    SYMBOL_GLOBAL,
    SYMBOL_WEAK,
    SYMBOL_LOCAL
};

struct symbol_entry {
    uint64_t start;
    uint32_t size;
    uint32_t name : 30; /* an offset in the table's names */
    uint32_t binding : 2;
};

struct symbol_table {
    struct symbol_entry *entries;
    size_t count;
    struct buffer names;
};

void symbol_table_release(struct symbol_table *table);
#define AUTO_SYMBOL_TABLE __attribute__((cleanup(symbol_table_release)))

/* Copies a name to the table's names, and gives its offset. Past the limit, symbol_table_add refuses that. */
size_t symbol_table_add_name(struct symbol_table *table, const char *name, size_t length);

/* Leaves out what has no size or no name, and what is past the limits. */
void symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size, size_t name,
                      enum symbol_binding binding);

/* Sorts, and keeps the most public name among aliases. */
void symbol_table_finish(struct symbol_table *table);

/* The innermost range that holds the address, or NULL. */
const struct symbol_entry *symbol_table_find(const struct symbol_table *table, uint64_t address);

bool symbol_table_has(const struct symbol_table *table, const char *name);

static inline const char *symbol_table_name(const struct symbol_table *table,
                                            const struct symbol_entry *entry)
{
    return table->names.data + entry->name;
}

size_t symbol_table_bytes(const struct symbol_table *table);
