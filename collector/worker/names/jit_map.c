#include "worker/names/jit_map.h"

#include "lib/base/memory.h"
#include "worker/names/lines.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum {
    ENTRY_OVERHEAD = 48 /* the tree's node, and what malloc adds */
};

struct range {
    uint64_t start;
    uint64_t end;
};

struct jit_entry {
    struct range range;
    bool is_reused;
    char name[];
};

struct jit_map {
    void *tree; /* of entries that do not overlap */
    size_t count;
    size_t bytes;
    struct lines lines;
};

struct jit_map *jit_map_new(void)
{
    return NEW(struct jit_map);
}

void jit_map_free(struct jit_map *map)
{
    if (map)
        tdestroy(map->tree, free);
    free(map);
}

/* Ranges that overlap are equal. */
static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

static struct jit_entry *find_overlap(const struct jit_map *map, struct range range)
{
    struct jit_entry **node = tfind(&range, &map->tree, compare_ranges);
    return node ? *node : NULL;
}

static size_t entry_bytes(size_t name_length)
{
    return ENTRY_OVERHEAD + sizeof(struct jit_entry) + name_length + 1;
}

/* START SIZE NAME */
static void add_line(const char *line, void *userdata)
{
    struct jit_map *map = userdata;
    uint64_t start, size;
    if (!line_read_hex(&line, &start) || !line_read_hex(&line, &size) || size == 0 ||
        size > UINT64_MAX - start)
        return;

    /* Also when the map is full: the old names are wrong from now on. */
    struct range range = { start, start + size };
    bool is_reused = false;
    for (struct jit_entry *old; (old = find_overlap(map, range));) {
        is_reused |= old->is_reused || strncmp(old->name, line, SYMBOL_NAME_MAX - 1) != 0;
        tdelete(old, &map->tree, compare_ranges);
        map->count--;
        map->bytes -= entry_bytes(strlen(old->name));
        free(old);
    }

    size_t length = strnlen(line, SYMBOL_NAME_MAX - 1);
    if (length == 0 || map->count == JIT_ENTRIES_MAX || map->bytes + entry_bytes(length) > JIT_BYTES_MAX)
        return;
    struct jit_entry *entry = must_calloc(1, sizeof *entry + length + 1);
    entry->range = range;
    entry->is_reused = is_reused;
    memcpy(entry->name, line, length);
    if (!tsearch(entry, &map->tree, compare_ranges)) {
        free(entry);
        return;
    }
    map->count++;
    map->bytes += entry_bytes(length);
}

void jit_map_add(struct jit_map *map, const char *bytes, size_t length)
{
    lines_add(&map->lines, bytes, length, add_line, map);
}

bool jit_map_symbol(struct jit_map *map, uint64_t address, struct symbol *ret)
{
    const struct jit_entry *entry =
        address < UINT64_MAX ? find_overlap(map, (struct range){ address, address + 1 }) : NULL;
    if (entry)
        *ret = (struct symbol){ .name = entry->name, .start = entry->range.start };
    return entry != NULL;
}

bool jit_map_is_reused(const struct jit_map *map, uint64_t address)
{
    const struct jit_entry *entry = find_overlap(map, (struct range){ address, address + 1 });
    return entry && entry->is_reused;
}

size_t jit_map_bytes(const struct jit_map *map)
{
    return sizeof *map + map->bytes;
}
