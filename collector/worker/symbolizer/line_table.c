#include "worker/symbolizer/line_table.h"

#include "lib/base/memory.h"

#include <dwarf.h>
#include <limits.h>
#include <stdlib.h>

#define PATHS_MAX ((size_t)1 << 20)

struct program {
    struct cursor code;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *argument_counts;
};

struct row {
    uint64_t address;
    uint32_t file, line;
};

struct machine {
    struct row row, last;
    bool is_kept; /* a sequence that starts at 0 is of code that the linker discarded */
};

static void add_path(struct line_paths *paths, struct line_path path)
{
    if (paths->count < PATHS_MAX)
        *ARRAY_APPEND(paths->items, paths->count) = path;
}

/* Before DWARF 5 both lists count from 1. */
static void read_plain_paths(struct cursor *header, bool are_files, struct line_paths *paths)
{
    add_path(paths, (struct line_path){ "", 0 });
    for (const char *text; *(text = cursor_string(header));) {
        add_path(paths, (struct line_path){ text, are_files ? cursor_uleb(header) : 0 });
        for (int i = 0; are_files && i < 2; i++) /* its time and size */
            cursor_uleb(header);
    }
}

static void read_described_paths(struct cursor *header, const struct unit *unit, struct line_paths *paths)
{
    uint8_t field_count = cursor_u8(header);
    const struct cursor description = *header;
    for (int i = 0; i < 2 * field_count; i++)
        cursor_uleb(header);

    uint64_t count = cursor_uleb(header);
    header->failed |= count > MIN(header->left, PATHS_MAX);
    while (count-- > 0 && !header->failed) {
        struct line_path path = { "", 0 };
        struct cursor fields = description;
        for (int i = 0; i < field_count; i++) {
            uint64_t type = cursor_uleb(&fields), form = cursor_uleb(&fields);
            uint64_t value = unit_read_value(unit, header, form);
            if (type == DW_LNCT_path)
                path.text = unit_string(unit, form, value);
            else if (type == DW_LNCT_directory_index)
                path.folder = value;
        }
        add_path(paths, path);
    }
}

/* `unit` is a copy, since the table has a size of offsets of its own. */
static bool read_header(struct line_table *table, struct unit unit, struct cursor header, struct program *ret)
{
    unit.offset_size = unit_read_length(&header);
    uint16_t version = cursor_u16(&header);
    if (version >= 5)
        cursor_bytes(&header, 2); /* the sizes of addresses and segments */
    uint64_t length = cursor_unsigned(&header, unit.offset_size);
    ret->code = cursor_from(header, length);
    ret->instruction_size = cursor_u8(&header);
    cursor_bytes(&header, version >= 4 ? 2 : 1); /* operations in an instruction, and is_stmt */
    ret->line_base = (int8_t)cursor_u8(&header);
    ret->line_range = cursor_u8(&header);
    ret->opcode_base = cursor_u8(&header);
    ret->argument_counts = cursor_bytes(&header, (uint64_t)ret->opcode_base - 1);

    if (version >= 5) {
        read_described_paths(&header, &unit, &table->folders);
        read_described_paths(&header, &unit, &table->files);
    } else {
        read_plain_paths(&header, false, &table->folders);
        read_plain_paths(&header, true, &table->files);
    }
    return !header.failed && version >= 2 && version <= 5 && ret->line_range > 0;
}

static void end_row(struct machine *machine, struct spans *rows)
{
    const struct row *last = &machine->last;
    if (machine->is_kept && last->address != 0)
        spans_add(rows, last->address, machine->row.address, (uint64_t)last->file << 32 | last->line);
    machine->last = machine->row;
}

static void run_extended(struct cursor *code, struct machine *machine, struct spans *rows)
{
    uint64_t length = cursor_uleb(code);
    struct cursor arguments = *code;
    cursor_bytes(code, length);
    uint8_t opcode = cursor_u8(&arguments);

    if (opcode == DW_LNE_end_sequence) {
        end_row(machine, rows);
        *machine = (struct machine){ .row = { 0, 1, 1 } };
    } else if (opcode == DW_LNE_set_address && (length == 5 || length == 9)) {
        machine->row.address = cursor_unsigned(&arguments, length - 1);
        if (machine->last.address == 0)
            machine->is_kept = machine->row.address != 0 && machine->row.address < UINT64_MAX - 1;
    }
}

static void run(struct program *program, struct spans *rows)
{
    struct machine machine = { .row = { 0, 1, 1 } };
    struct cursor *code = &program->code;
    struct row *row = &machine.row;

    while (code->left > 0 && !code->failed) {
        uint8_t opcode = cursor_u8(code);
        if (opcode >= program->opcode_base) {
            int special = opcode - program->opcode_base;
            row->address += (uint64_t)(special / program->line_range) * program->instruction_size;
            row->line += (uint32_t)(program->line_base + special % program->line_range);
            end_row(&machine, rows);
        } else if (opcode == 0) {
            run_extended(code, &machine, rows);
        } else if (opcode == DW_LNS_copy) {
            end_row(&machine, rows);
        } else if (opcode == DW_LNS_advance_pc) {
            row->address += cursor_uleb(code) * program->instruction_size;
        } else if (opcode == DW_LNS_advance_line) {
            row->line += (uint32_t)cursor_sleb(code);
        } else if (opcode == DW_LNS_set_file) {
            row->file = (uint32_t)cursor_uleb(code);
        } else if (opcode == DW_LNS_const_add_pc) {
            row->address += (uint64_t)((UINT8_MAX - program->opcode_base) / program->line_range) *
                            program->instruction_size;
        } else if (opcode == DW_LNS_fixed_advance_pc) {
            row->address += cursor_u16(code);
        } else {
            for (int i = 0; i < program->argument_counts[opcode - 1]; i++)
                cursor_uleb(code);
        }
    }
}

void line_table_read(struct line_table *table, const struct unit *unit, const struct entry *root)
{
    struct cursor start =
        cursor_from(unit->file->sections.of[SECTION_LINE], entry_number(root, ATTRIBUTE_LINES));
    struct program program;
    table->unit_folder = entry_string(unit, root, ATTRIBUTE_FOLDER);
    if (root->forms[ATTRIBUTE_LINES] && read_header(table, *unit, start, &program))
        run(&program, &table->rows);
    spans_sort(&table->rows);
}

void line_table_release(struct line_table *table)
{
    free(table->folders.items);
    free(table->files.items);
    free(table->rows.items);
}

bool line_table_find(const struct line_table *table, uint64_t address, uint64_t *ret_file, uint64_t *ret_line)
{
    uint64_t value;
    if (!spans_find(&table->rows, address, &value))
        return false;
    *ret_file = value >> 32;
    *ret_line = value & UINT32_MAX;
    return true;
}

char *line_table_path(const struct line_table *table, uint64_t file)
{
    if (file >= table->files.count || !*table->files.items[file].text)
        return must_strdup("");
    const struct line_path *name = &table->files.items[file];
    const char *folder = name->folder < table->folders.count ? table->folders.items[name->folder].text : "";
    /* DWARF 5 repeats the unit's own folder as the first. */
    const char *parts[] = { name->folder == 0 && *folder ? "" : table->unit_folder, folder, name->text };

    struct buffer path = { 0 };
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (parts[i][0] == '/')
            buffer_release(&path);
        else if (parts[i][0] && path.length > 0)
            buffer_add_char(&path, '/');
        buffer_add(&path, parts[i], strnlen(parts[i], PATH_MAX));
    }
    return buffer_take(&path);
}
