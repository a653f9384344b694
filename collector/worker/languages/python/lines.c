#include "worker/languages/python/lines.h"

#include "lib/base/cursor.h"

#define NO_LINE_IN_PAIR (-128)

#define ENTRY_MARK 0x80
#define VARINT_MORE 0x40
#define VARINT_BITS 6

enum location_code {
    LOCATION_ONE_LINE = 10, /* and the next two, for one and two lines further */
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG,
    LOCATION_NONE
};

/* Pairs of steps in bytes and in lines. In 3.9 a line starts after its step in bytes, and in 3.10 before. */
static int64_t line_by_pairs(unsigned minor, struct cursor table, int64_t line, int64_t instruction)
{
    for (int64_t end = 0; table.left >= 2;) {
        end += cursor_u8(&table);
        int64_t step = (cursor_u8(&table) ^ 0x80) - 0x80;
        bool has_line = minor == 9 || step != NO_LINE_IN_PAIR;
        if (instruction < end)
            return minor == 9 ? line : has_line ? line + step : 0;
        line += has_line ? step : 0;
    }
    return minor == 9 ? line : 0;
}

static int64_t read_step(struct cursor *table)
{
    int64_t value = 0;
    for (int shift = 0, byte = VARINT_MORE; shift < 32 && byte & VARINT_MORE; shift += VARINT_BITS) {
        byte = cursor_u8(table);
        value |= (int64_t)(byte & (VARINT_MORE - 1)) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

static int64_t line_by_locations(struct cursor table, int64_t line, int64_t instruction)
{
    for (int64_t end = 0; table.left > 0;) {
        int first = cursor_u8(&table), code = first >> 3 & 0xf;
        if (!(first & ENTRY_MARK)) /* a column */
            continue;
        if (code == LOCATION_NO_COLUMNS || code == LOCATION_LONG)
            line += read_step(&table);
        else if (code >= LOCATION_ONE_LINE && code != LOCATION_NONE)
            line += code - LOCATION_ONE_LINE;
        end += INT64_C(2) * ((first & 7) + 1);
        if (instruction < end)
            return code == LOCATION_NONE ? 0 : line;
    }
    return 0;
}

uint32_t python_line_of(unsigned minor, const void *table, size_t size, int32_t first_line,
                        int32_t instruction)
{
    struct cursor bytes = cursor_make(table, size);
    int64_t line = instruction < 0 ? first_line
                   : minor < 11    ? line_by_pairs(minor, bytes, first_line, instruction)
                                   : line_by_locations(bytes, first_line, instruction);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
