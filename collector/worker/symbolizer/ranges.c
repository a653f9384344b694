#include "worker/symbolizer/ranges.h"

#include <dwarf.h>
#include <stdlib.h>

struct list {
    const struct unit *unit;
    struct cursor cursor;
    uint64_t base;
    bool base_is_discarded;
    uint64_t start, end; /* of the last item; empty if that was no range */
};

static void set_base(struct list *list, uint64_t base)
{
    list->base = base;
    list->base_is_discarded = base == 0;
}

static void set_offsets(struct list *list, uint64_t start, uint64_t end)
{
    list->start = list->base_is_discarded ? 0 : list->base + start;
    list->end = list->base + end;
}

static uint64_t read_address(struct list *list, uint64_t form)
{
    return unit_address(list->unit, form, unit_read_value(list->unit, &list->cursor, form));
}

/* Each gives false at the end of the list. This one is for .debug_ranges. */
static bool read_pair(struct list *list)
{
    uint64_t start = read_address(list, DW_FORM_addr), end = read_address(list, DW_FORM_addr);
    if (start == (list->unit->address_size == 8 ? UINT64_MAX : UINT32_MAX))
        set_base(list, end);
    else
        set_offsets(list, start, end);
    return start != 0 || end != 0;
}

static bool read_item(struct list *list)
{
    uint8_t kind = cursor_u8(&list->cursor);
    uint64_t form = kind < DW_RLE_offset_pair ? DW_FORM_addrx : DW_FORM_addr, start;
    switch (kind) {
    case DW_RLE_base_addressx:
    case DW_RLE_base_address:
        set_base(list, read_address(list, form));
        return true;
    case DW_RLE_startx_endx:
    case DW_RLE_start_end:
        list->start = read_address(list, form);
        list->end = read_address(list, form);
        return true;
    case DW_RLE_startx_length:
    case DW_RLE_start_length:
        list->start = read_address(list, form);
        list->end = list->start + cursor_uleb(&list->cursor);
        return true;
    case DW_RLE_offset_pair:
        start = cursor_uleb(&list->cursor);
        set_offsets(list, start, cursor_uleb(&list->cursor));
        return true;
    default:
        return false;
    }
}

static struct cursor find_list(const struct unit *unit, const struct entry *entry)
{
    const struct cursor *sections = unit->file->sections.of;
    uint64_t value = entry->values[ATTRIBUTE_RANGES];
    if (unit->version < 5)
        return cursor_from(sections[SECTION_RANGES], unit->ranges_base + value);
    if (entry->forms[ATTRIBUTE_RANGES] != DW_FORM_rnglistx)
        return cursor_from(sections[SECTION_RNGLISTS], value);

    struct cursor table = cursor_from(sections[SECTION_RNGLISTS], unit->rnglists_base);
    struct cursor slot = cursor_from(table, value * unit->offset_size);
    uint64_t offset = cursor_unsigned(&slot, unit->offset_size);
    return slot.failed ? slot : cursor_from(table, offset);
}

void ranges_add(const struct unit *unit, const struct entry *entry, uint64_t value, struct spans *spans)
{
    if (!entry->forms[ATTRIBUTE_RANGES]) {
        uint64_t start =
            unit_address(unit, entry->forms[ATTRIBUTE_LOW_PC], entry_number(entry, ATTRIBUTE_LOW_PC));
        uint64_t high = entry_number(entry, ATTRIBUTE_HIGH_PC); /* an address, or a length */
        if (start != 0)
            spans_add(spans, start, unit_address(unit, entry->forms[ATTRIBUTE_HIGH_PC], high) ?: start + high,
                      value);
        return;
    }

    struct list list = { .unit = unit, .cursor = find_list(unit, entry), .base = unit->base_address };
    for (; (unit->version < 5 ? read_pair(&list) : read_item(&list)) && !list.cursor.failed; list.start = 0)
        if (list.start != 0)
            spans_add(spans, list.start, list.end, value);
}

bool ranges_cover(const struct unit *unit, const struct entry *entry, uint64_t address)
{
    struct spans spans = { 0 };
    bool covers = false;
    ranges_add(unit, entry, 0, &spans);
    for (size_t i = 0; i < spans.count; i++)
        covers |= address >= spans.items[i].start && address < spans.items[i].end;
    free(spans.items);
    return covers;
}
