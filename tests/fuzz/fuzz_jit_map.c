/* A /tmp/perf-PID.map, read at once and in pieces. */
#include "support/fuzz.h"
#include "worker/names/jit_map.h"

static bool look_up(struct jit_map *whole, struct jit_map *pieced, uint64_t address)
{
    struct symbol first, second;
    bool found = jit_map_symbol(whole, address, &first);
    CHECK(jit_map_symbol(pieced, address, &second) == found);
    if (!found)
        return false;
    CHECK(first.start <= address && *first.name && strlen(first.name) < SYMBOL_NAME_MAX);
    CHECK(!strchr(first.name, '\n'));
    CHECK(first.start == second.start && text_equal(first.name, second.name));
    return true;
}

/* Whatever came before, a later line names its own range. */
static void check_later_entry(struct jit_map *map)
{
    static const char line[] = "\n1000 100 later\n";
    struct symbol symbol;
    jit_map_add(map, line, strlen(line));
    for (uint64_t address = 0xfff; address <= 0x1100; address += address % 2 ? 1 : 0x7f) {
        bool is_its = jit_map_symbol(map, address, &symbol) && symbol.start == 0x1000;
        CHECK(is_its == (address >= 0x1000 && address < 0x1100));
        CHECK(!is_its || text_equal(symbol.name, "later"));
    }
}

bool fuzz_input(const char *bytes, size_t size)
{
    struct jit_map *whole = jit_map_new(), *pieced = jit_map_new();
    jit_map_add(whole, bytes, size);
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = MIN((size_t)(bytes[at] & 31) + 1, size - at);
        jit_map_add(pieced, bytes + at, piece);
    }
    CHECK(jit_map_bytes(whole) == jit_map_bytes(pieced) && jit_map_bytes(whole) <= 2 * KIB + 16 * size);

    bool named = false;
    AUTO_FREE char *text = must_strndup(bytes, size);
    for (char *rest = text; rest;) {
        char *after;
        uint64_t start = strtoull(strsep(&rest, "\n"), &after, 16), end = start + strtoull(after, NULL, 16);
        named |= look_up(whole, pieced, start);
        look_up(whole, pieced, end - 1);
        look_up(whole, pieced, end);
    }
    check_later_entry(whole);
    jit_map_free(whole);
    jit_map_free(pieced);
    return named;
}
