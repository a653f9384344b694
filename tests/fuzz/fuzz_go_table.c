/* Go's line table: its functions, the sizes of their frames, and their lines. */
#include "support/fuzz.h"
#include "worker/names/go_table.h"
#include "worker/symbolizer/go_lines.h"
#include "worker/symbolizer/source_frames.h"

#define TEXT 0x401000

static void check_functions(const struct symbol_table *table, const char *bytes, size_t size)
{
    CHECK(table->count <= size / (2 * sizeof(uint32_t)));
    for (size_t i = 0; i < table->count; i++) {
        const struct symbol_entry *entry = &table->entries[i];
        const char *name = symbol_table_name(table, entry);
        CHECK(*name && strlen(name) <= SYMBOL_NAME_MAX && memmem(bytes, size, name, strlen(name)));
        CHECK(i == 0 || entry[-1].start + entry[-1].size <= entry->start);
        CHECK(symbol_table_find(table, entry->start) == entry);
        CHECK(symbol_table_find(table, entry->start + entry->size - 1) == entry);
        CHECK(symbol_table_find(table, entry->start + entry->size) != entry);
    }
}

static void check_frames(const struct go_frames *frames)
{
    for (size_t i = 0; i < frames->count; i++) {
        const struct go_frame_row *row = &frames->rows[i];
        CHECK(row->size >= GO_FRAME_BARE_SWITCH && (i == 0 || row[-1].start < row->start));
        struct frame_rule rule = go_frames_rule(frames, frames->text + row->start);
        CHECK(rule.kind != RULE_OFFSETS || (row->size >= 0 && rule.cfa_offset >= row->size));
    }
}

/* The same bytes serve as the trees of inlined calls. */
static void check_lines(const struct symbol_table *table, const char *bytes, size_t size)
{
    struct go_lines lines = { .function_data = cursor_make(bytes, size) };
    if (!go_layout_read(bytes, size, &lines.layout) || !lines.layout.is_relative)
        return;
    lines.layout.text = lines.layout.text ?: TEXT;
    go_lines_are_sound(&lines);
    for (size_t i = 0; i <= MIN(table->count, 16); i++) {
        AUTO_BUFFER struct buffer frames = { 0 };
        struct source_frame found[SOURCE_FRAMES_MAX];
        bool is_found = go_lines_find(&lines, i < table->count ? table->entries[i].start : TEXT, &frames);
        CHECK(is_found == (source_frames_read(frames.data, frames.length, found) > 0));
    }
}

bool fuzz_input(const char *bytes, size_t size)
{
    AUTO_SYMBOL_TABLE struct symbol_table table = { 0 };
    struct go_frames frames = { 0 };
    go_table_read(bytes, size, TEXT, &table);
    go_table_read_frames(bytes, size, TEXT, &frames);

    CHECK(go_table_starts(bytes, size) ||
          (table.count == 0 && frames.count == 0 && !go_table_lacks_text(bytes, size)));
    check_functions(&table, bytes, size);
    check_frames(&frames);
    check_lines(&table, bytes, size);
    go_frames_release(&frames);
    return table.count > 0;
}
