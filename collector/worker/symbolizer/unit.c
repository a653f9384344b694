#include "worker/symbolizer/unit.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"

#include <dwarf.h>

#define ABBREVIATIONS_MAX 65536
#define ATTRIBUTES_MAX 256

struct abbreviation {
    uint64_t code;
    uint64_t offset; /* of its tag, in .debug_abbrev */
};

uint8_t unit_read_length(struct cursor *cursor)
{
    uint64_t length = cursor_u32(cursor);
    bool is_wide = length == UINT32_MAX;
    length = is_wide ? cursor_u64(cursor) : length;
    cursor->failed |= length > cursor->left;
    cursor->left = MIN(cursor->left, length);
    return is_wide ? 8 : 4;
}

static bool read_header(struct unit *unit)
{
    const struct cursor info = unit->file->sections.of[SECTION_INFO];
    struct cursor cursor = cursor_from(info, unit->start);
    unit->offset_size = unit_read_length(&cursor);
    unit->version = cursor_u16(&cursor);
    uint8_t type = unit->version >= 5 ? cursor_u8(&cursor) : DW_UT_compile;
    if (unit->version >= 5)
        unit->address_size = cursor_u8(&cursor);
    unit->abbreviations_unread = unit->abbreviations_start = cursor_unsigned(&cursor, unit->offset_size);
    if (unit->version < 5)
        unit->address_size = cursor_u8(&cursor);

    if (type == DW_UT_skeleton || type == DW_UT_split_compile)
        unit->split_id = cursor_u64(&cursor);
    else if (type == DW_UT_type || type == DW_UT_split_type)
        cursor_bytes(&cursor, sizeof(uint64_t) + unit->offset_size);
    if (cursor.failed)
        return false;
    /* A split unit names no bases: its tables start after their headers. */
    if (type == DW_UT_split_compile) {
        unit->strings_base = unit->offset_size == 8 ? 16 : 8;
        unit->rnglists_base = unit->strings_base + 4;
    }
    unit->root = (uint64_t)(cursor.at - info.at);
    unit->end = unit->root + cursor.left;
    return unit->version >= 2 && unit->version <= 5 && (unit->address_size == 4 || unit->address_size == 8);
}

static void read_bases(struct unit *unit)
{
    struct entry root = { 0 };
    if (!unit_read_root(unit, &root))
        return;
    unit->split_id = unit->split_id ?: entry_number(&root, ATTRIBUTE_SPLIT_ID);
    unit->strings_base = entry_number(&root, ATTRIBUTE_STRINGS_BASE) ?: unit->strings_base;
    unit->rnglists_base = entry_number(&root, ATTRIBUTE_RNGLISTS_BASE) ?: unit->rnglists_base;
    unit->addresses_base = entry_number(&root, ATTRIBUTE_ADDRESSES_BASE);
    unit->base_address =
        unit_address(unit, root.forms[ATTRIBUTE_LOW_PC], entry_number(&root, ATTRIBUTE_LOW_PC));
}

void units_read(struct units *units)
{
    for (struct unit unit = { .file = units }; units->count < UNITS_MAX && read_header(&unit);
         unit = (struct unit){ .file = units, .start = unit.end }) {
        read_bases(&unit);
        *ARRAY_APPEND(units->items, units->count) = unit;
    }
}

void units_release(struct units *units)
{
    for (size_t i = 0; i < units->count; i++)
        free(units->items[i].abbreviations);
    free(units->items);
}

static bool read_next_abbreviation(struct unit *unit)
{
    const struct cursor section = unit->file->sections.of[SECTION_ABBREV];
    struct cursor cursor = cursor_from(section, unit->abbreviations_unread);
    struct abbreviation next = { .code = cursor_uleb(&cursor) };
    next.offset = section.left - cursor.left;
    cursor_uleb(&cursor);
    cursor_u8(&cursor);
    for (size_t count = 0; next.code != 0; count++) {
        uint64_t name = cursor_uleb(&cursor), form = cursor_uleb(&cursor);
        if (form == DW_FORM_implicit_const)
            cursor_sleb(&cursor);
        if (cursor.failed || count == ATTRIBUTES_MAX || unit->abbreviation_count == ABBREVIATIONS_MAX)
            return false;
        if (name == 0) {
            *ARRAY_APPEND(unit->abbreviations, unit->abbreviation_count) = next;
            unit->abbreviations_unread = section.left - cursor.left;
            return true;
        }
    }
    return false;
}

static const struct abbreviation *find_abbreviation(struct unit *unit, uint64_t code)
{
    if (code <= unit->abbreviation_count && unit->abbreviations[code - 1].code == code)
        return &unit->abbreviations[code - 1];
    for (size_t i = 0; i < unit->abbreviation_count || read_next_abbreviation(unit); i++)
        if (unit->abbreviations[i].code == code)
            return &unit->abbreviations[i];
    return NULL;
}

static uint64_t skip(struct cursor *cursor, uint64_t size)
{
    cursor_bytes(cursor, size);
    return 0;
}

uint64_t unit_read_value(const struct unit *unit, struct cursor *cursor, uint64_t form)
{
    switch (form) {
    case DW_FORM_flag_present:
        return 1;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return cursor_u8(cursor);
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return cursor_u16(cursor);
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return cursor_unsigned(cursor, 3);
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return cursor_u32(cursor);
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sup8:
    case DW_FORM_ref_sig8:
        return cursor_u64(cursor);
    case DW_FORM_addr:
        return cursor_unsigned(cursor, unit->address_size);
    case DW_FORM_ref_addr:
        return cursor_unsigned(cursor, unit->version == 2 ? unit->address_size : unit->offset_size);
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return cursor_unsigned(cursor, unit->offset_size);
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return cursor_uleb(cursor);
    case DW_FORM_sdata:
        return (uint64_t)cursor_sleb(cursor);
    case DW_FORM_string:
        return (uintptr_t)cursor_string(cursor);
    case DW_FORM_data16:
        return skip(cursor, 16);
    case DW_FORM_block1:
        return skip(cursor, cursor_u8(cursor));
    case DW_FORM_block2:
        return skip(cursor, cursor_u16(cursor));
    case DW_FORM_block4:
        return skip(cursor, cursor_u32(cursor));
    case DW_FORM_block:
    case DW_FORM_exprloc:
        return skip(cursor, cursor_uleb(cursor));
    default:
        cursor->failed = true;
        return 0;
    }
}

static enum attribute attribute_of(uint64_t name)
{
    switch (name) {
    case DW_AT_name:
        return ATTRIBUTE_NAME;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
        return ATTRIBUTE_LINKAGE_NAME;
    case DW_AT_abstract_origin:
    case DW_AT_specification:
        return ATTRIBUTE_ORIGIN;
    case DW_AT_low_pc:
        return ATTRIBUTE_LOW_PC;
    case DW_AT_high_pc:
        return ATTRIBUTE_HIGH_PC;
    case DW_AT_ranges:
        return ATTRIBUTE_RANGES;
    case DW_AT_call_file:
        return ATTRIBUTE_CALL_FILE;
    case DW_AT_call_line:
        return ATTRIBUTE_CALL_LINE;
    case DW_AT_stmt_list:
        return ATTRIBUTE_LINES;
    case DW_AT_comp_dir:
        return ATTRIBUTE_FOLDER;
    case DW_AT_dwo_name:
    case DW_AT_GNU_dwo_name:
        return ATTRIBUTE_SPLIT_NAME;
    case DW_AT_GNU_dwo_id:
        return ATTRIBUTE_SPLIT_ID;
    case DW_AT_str_offsets_base:
        return ATTRIBUTE_STRINGS_BASE;
    case DW_AT_addr_base:
    case DW_AT_GNU_addr_base:
        return ATTRIBUTE_ADDRESSES_BASE;
    case DW_AT_rnglists_base:
        return ATTRIBUTE_RNGLISTS_BASE;
    case DW_AT_GNU_ranges_base:
        return ATTRIBUTE_SPLIT_RANGES_BASE;
    default:
        return ATTRIBUTE_OTHER;
    }
}

bool unit_read_entry(struct unit *unit, uint64_t *offset, struct entry *ret)
{
    const struct sections *sections = &unit->file->sections;
    if (*offset < unit->root || *offset >= unit->end)
        return false;
    struct cursor cursor = cursor_make(sections->of[SECTION_INFO].at + *offset, unit->end - *offset);
    uint64_t code = cursor_uleb(&cursor);
    ret->offset = *offset;
    ret->tag = 0;
    ret->has_children = false;
    memset(ret->forms, 0, sizeof ret->forms);

    if (code != 0) {
        const struct abbreviation *abbreviation = find_abbreviation(unit, code);
        if (!abbreviation)
            return false;
        struct cursor layout = cursor_from(sections->of[SECTION_ABBREV], abbreviation->offset);
        ret->tag = cursor_uleb(&layout);
        ret->has_children = cursor_u8(&layout) == DW_CHILDREN_yes;
        for (uint64_t name; (name = cursor_uleb(&layout)) != 0;) {
            enum attribute attribute = attribute_of(name);
            uint64_t form = cursor_uleb(&layout);
            form = form == DW_FORM_indirect ? cursor_uleb(&cursor) : form;
            ret->forms[attribute] = (uint16_t)form;
            ret->values[attribute] = form == DW_FORM_implicit_const ? (uint64_t)cursor_sleb(&layout)
                                                                    : unit_read_value(unit, &cursor, form);
        }
    }
    *offset = unit->end - cursor.left;
    return !cursor.failed;
}

bool unit_read_root(struct unit *unit, struct entry *ret)
{
    bool is_read = unit_read_entry(unit, &(uint64_t){ unit->root }, ret);
    free(MOVE(unit->abbreviations));
    unit->abbreviation_count = 0;
    unit->abbreviations_unread = unit->abbreviations_start;
    return is_read;
}

static int compare_with_unit(const void *key, const void *item)
{
    const struct unit *unit = item;
    uint64_t offset = *(const uint64_t *)key;
    return offset < unit->start ? -1 : offset >= unit->end;
}

static struct unit *unit_at(const struct units *units, uint64_t offset)
{
    return units && units->count > 0
               ? bsearch(&offset, units->items, units->count, sizeof *units->items, compare_with_unit)
               : NULL;
}

struct unit *unit_read_origin(struct unit *unit, const struct entry *entry, struct entry *ret)
{
    uint64_t offset = entry_number(entry, ATTRIBUTE_ORIGIN);
    switch (entry->forms[ATTRIBUTE_ORIGIN]) {
    case DW_FORM_ref1:
    case DW_FORM_ref2:
    case DW_FORM_ref4:
    case DW_FORM_ref8:
    case DW_FORM_ref_udata:
        offset += unit->start;
        break;
    case DW_FORM_ref_addr:
        unit = unit_at(unit->file, offset);
        break;
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
        unit = unit_at(unit->file->shared, offset);
        break;
    default:
        return NULL;
    }
    return unit && unit_read_entry(unit, &offset, ret) ? unit : NULL;
}

static const char *string_at(const struct units *file, enum debug_section section, uint64_t offset)
{
    struct cursor cursor = cursor_from(file->sections.of[section], offset);
    return cursor_string(&cursor);
}

const char *unit_string(const struct unit *unit, uint64_t form, uint64_t value)
{
    struct cursor offsets = unit->file->sections.of[SECTION_STR_OFFSETS];
    switch (form) {
    case DW_FORM_string:
        return (const char *)(uintptr_t)value;
    case DW_FORM_strp:
        return string_at(unit->file, SECTION_STR, value);
    case DW_FORM_line_strp:
        return string_at(unit->file, SECTION_LINE_STR, value);
    case DW_FORM_GNU_strp_alt:
    case DW_FORM_strp_sup:
        return unit->file->shared ? string_at(unit->file->shared, SECTION_STR, value) : "";
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        cursor_bytes(&offsets, unit->strings_base + value * unit->offset_size);
        value = cursor_unsigned(&offsets, unit->offset_size);
        return offsets.failed ? "" : string_at(unit->file, SECTION_STR, value);
    default:
        return "";
    }
}

uint64_t unit_address(const struct unit *unit, uint64_t form, uint64_t value)
{
    struct cursor addresses = unit->file->sections.of[SECTION_ADDR];
    switch (form) {
    case DW_FORM_addr:
        return value;
    case DW_FORM_addrx:
    case DW_FORM_addrx1:
    case DW_FORM_addrx2:
    case DW_FORM_addrx3:
    case DW_FORM_addrx4:
    case DW_FORM_GNU_addr_index:
        cursor_bytes(&addresses, unit->addresses_base + value * unit->address_size);
        return cursor_unsigned(&addresses, unit->address_size);
    default:
        return 0;
    }
}
