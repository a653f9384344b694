#include "worker/names/symbol_table.h"

#include "lib/base/memory.h"
#include "worker/names/symbol.h"

#include <stdlib.h>

enum {
    NESTED_MAX = 16, /* ranges that a lookup steps back over, to find one around them */
    UNDERSCORES_MAX = 7
};

void symbol_table_release(struct symbol_table *table)
{
    free(table->entries);
    buffer_release(&table->names);
    *table = (struct symbol_table){ 0 };
}

size_t symbol_table_add_name(struct symbol_table *table, const char *name, size_t length)
{
    size_t offset = table->names.length;
    if (length >= SYMBOL_NAMES_BYTES_MAX - offset)
        return SIZE_MAX;
    buffer_add(&table->names, name, length);
    buffer_add_char(&table->names, '\0');
    return offset;
}

void symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size, size_t name,
                      enum symbol_binding binding)
{
    if (size == 0 || size > UINT32_MAX || size > UINT64_MAX - start || table->count == SYMBOLS_MAX)
        return;
    if (name >= table->names.length || table->names.data[name] == '\0')
        return;
    *ARRAY_APPEND(table->entries, table->count) = (struct symbol_entry){
        .start = start, .size = (uint32_t)size, .name = name & 0x3fffffff, .binding = binding & 3
    };
}

/* Of ranges that start together, the outer comes first. */
static int compare_ranges(const void *left, const void *right)
{
    const struct symbol_entry *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->size < b->size) - (a->size > b->size);
}

/* Lowest for the name that a programmer calls: free, rather than __libc_free or cfree@GLIBC_2.2.5. */
static uint64_t obscurity(const struct symbol_table *table, const struct symbol_entry *entry)
{
    const char *name = symbol_table_name(table, entry);
    size_t length = strnlen(name, SYMBOL_NAME_MAX);
    const char *version = memchr(name, '@', length);
    uint64_t underscores = 0;
    while (underscores < UNDERSCORES_MAX && name[underscores] == '_')
        underscores++;

    uint64_t is_local = entry->binding == SYMBOL_LOCAL;
    uint64_t is_outdated = version && version[1] != '@';
    return is_local << 40 | underscores << 32 | is_outdated << 24 | (uint64_t)entry->binding << 16 |
           (version ? (size_t)(version - name) : length);
}

static bool is_sorted(const struct symbol_table *table)
{
    for (size_t i = 1; i < table->count; i++)
        if (compare_ranges(&table->entries[i - 1], &table->entries[i]) > 0)
            return false;
    return true;
}

void symbol_table_finish(struct symbol_table *table)
{
    if (table->count == 0) {
        symbol_table_release(table);
        return;
    }
    if (!is_sorted(table))
        qsort(table->entries, table->count, sizeof *table->entries, compare_ranges);

    struct symbol_entry *kept = table->entries;
    for (const struct symbol_entry *next = kept + 1; next < table->entries + table->count; next++) {
        if (compare_ranges(kept, next) != 0)
            *++kept = *next;
        else if (obscurity(table, next) < obscurity(table, kept))
            *kept = *next;
    }
    table->count = (size_t)(kept - table->entries) + 1;
    table->entries = must_realloc(table->entries, table->count, sizeof *table->entries);
    table->names.capacity = table->names.length + 1;
    table->names.data = must_realloc(table->names.data, table->names.capacity, 1);
}

const struct symbol_entry *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    size_t after = 0;
    for (size_t end = table->count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (table->entries[middle].start <= address)
            after = middle + 1;
        else
            end = middle;
    }
    for (size_t back = 1; back <= MIN(after, NESTED_MAX); back++) {
        const struct symbol_entry *entry = &table->entries[after - back];
        if (address - entry->start < entry->size)
            return entry;
    }
    return NULL;
}

size_t symbol_table_bytes(const struct symbol_table *table)
{
    return table->count * sizeof *table->entries + table->names.capacity;
}

bool symbol_table_has(const struct symbol_table *table, const char *name)
{
    if (!memmem(buffer_text(&table->names), table->names.length, name, strlen(name)))
        return false;
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(symbol_table_name(table, &table->entries[i]), name) == 0)
            return true;
    return false;
}
