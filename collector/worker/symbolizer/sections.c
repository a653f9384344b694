#include "worker/symbolizer/sections.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"

#include <dwarf.h>

#define SECTION_BYTES_MAX (4096 * (uint64_t)MIB)

/* A row of lines takes two or three bytes in the file, and 24 in an array that doubles. */
#define BYTES_PER_LINE_BYTE 16
#define TABLES_BYTES_MAX (512 * (uint64_t)MIB)

static const char *const names[SECTION_COUNT] = { "info", "abbrev", "str",      "line_str", "str_offsets",
                                                  "addr", "ranges", "rnglists", "line",     "cu_index" };

static Elf_Scn *find(const struct elf_file *file, enum debug_section section)
{
    AUTO_FREE char *split_name = must_format("%s.dwo", names[section]);
    return elf_file_debug_section(file, split_name) ?: elf_file_debug_section(file, names[section]);
}

uint64_t sections_memory(const struct elf_file *file)
{
    uint64_t inflated = 0, tables = 0;
    for (enum debug_section i = 0; i < SECTION_COUNT; i++) {
        bool is_compressed;
        uint64_t size = elf_file_debug_size(file, find(file, i), &is_compressed);
        size = MIN(size, SECTION_BYTES_MAX);
        inflated += is_compressed ? size : 0;
        tables += i == SECTION_LINE ? BYTES_PER_LINE_BYTE * size : size / 4;
    }
    return inflated + MIN(tables, TABLES_BYTES_MAX);
}

int sections_read(const struct elf_file *file, struct sections *ret, struct error *error)
{
    *ret = (struct sections){ 0 };
    for (enum debug_section i = 0; i < SECTION_COUNT; i++) {
        Elf_Scn *section = find(file, i);
        const Elf_Data *data = section ? elf_file_debug_data(file, section, SECTION_BYTES_MAX) : NULL;
        if (section && !data)
            return FAIL(error, -ENOEXEC,
                        "its .debug_%s is damaged, over 4 GiB, or compressed in a way that this host's "
                        "libelf lacks: use zlib",
                        names[i]);
        if (data)
            ret->of[i] = cursor_make(data->d_buf, data->d_size);
    }
    return 0;
}

static struct cursor *column_section(struct sections *sections, uint32_t column, uint32_t version)
{
    switch (column) {
    case DW_SECT_INFO:
        return &sections->of[SECTION_INFO];
    case DW_SECT_ABBREV:
        return &sections->of[SECTION_ABBREV];
    case DW_SECT_STR_OFFSETS:
        return &sections->of[SECTION_STR_OFFSETS];
    case DW_SECT_RNGLISTS:
        return version == 5 ? &sections->of[SECTION_RNGLISTS] : NULL;
    default:
        return NULL;
    }
}

/* The index has ids, their rows, the section of each column, and tables of offsets and of sizes. */
bool sections_narrow(struct sections *sections, uint64_t unit_id)
{
    struct cursor ids = sections->of[SECTION_CU_INDEX];
    uint32_t version = cursor_u32(&ids), column_count = cursor_u32(&ids);
    uint32_t row_count = cursor_u32(&ids), slot_count = cursor_u32(&ids), row = 0;
    struct cursor rows = cursor_from(ids, (uint64_t)slot_count * sizeof(uint64_t));
    struct cursor columns = cursor_from(rows, (uint64_t)slot_count * sizeof(uint32_t));

    for (uint32_t i = 0; i < slot_count && row == 0 && !columns.failed; i++) {
        uint32_t slot_row = cursor_u32(&rows);
        row = cursor_u64(&ids) == unit_id ? slot_row : 0;
    }
    uint64_t row_size = (uint64_t)column_count * sizeof(uint32_t);
    struct cursor offsets = cursor_from(columns, row * row_size);
    struct cursor sizes = cursor_from(offsets, row_count * row_size);
    for (uint32_t i = 0; i < column_count && row > 0 && !sizes.failed; i++) {
        struct cursor *section = column_section(sections, cursor_u32(&columns), version);
        uint32_t offset = cursor_u32(&offsets), size = cursor_u32(&sizes);
        if (section) {
            cursor_bytes(section, offset);
            section->left = MIN(section->left, size);
        }
    }
    return row > 0 && !sizes.failed;
}
