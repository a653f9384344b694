/* The names that one process gives its generated code in /tmp/perf-PID.map. The text is untrusted. */
#pragma once

#include "worker/names/symbol.h"

#include <stdbool.h>
#include <stddef.h>

/* What a map holds at once. Past either, new code has no name. */
#define JIT_ENTRIES_MAX 500000
#define JIT_BYTES_MAX ((size_t)64 << 20)

struct jit_map;

struct jit_map *jit_map_new(void);
void jit_map_free(struct jit_map *map);

/* Takes the next bytes of the file, which may end within a line. A later entry hides those that it overlaps.
 */
void jit_map_add(struct jit_map *map, const char *bytes, size_t length);

bool jit_map_symbol(struct jit_map *map, uint64_t address, struct symbol *ret);

/* Whether the entry at that address took the place of one with another name. */
bool jit_map_is_reused(const struct jit_map *map, uint64_t address);

/* About how much memory it holds. */
size_t jit_map_bytes(const struct jit_map *map);
