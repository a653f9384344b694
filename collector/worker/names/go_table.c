#include "worker/names/go_table.h"

#include "lib/base/cursor.h"
#include "worker/names/symbol.h"

#define MAGIC_1_2 0xfffffffb
#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

#define RECORD_NAME_AT 4
#define RECORD_FRAME_SIZES_AT 16
#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2

static uint64_t read_word(struct cursor *cursor, size_t size)
{
    return size == sizeof(uint64_t) ? cursor_u64(cursor) : cursor_u32(cursor);
}

bool go_layout_read(const void *bytes, size_t length, struct go_layout *ret)
{
    const struct cursor whole = cursor_make(bytes, length);
    struct cursor header = whole;
    uint32_t magic = cursor_u32(&header);
    bool is_relative = magic == MAGIC_1_18 || magic == MAGIC_1_20;
    if (!is_relative && magic != MAGIC_1_16 && magic != MAGIC_1_2)
        return false;

    uint16_t padding = cursor_u16(&header);
    uint8_t instruction_size = cursor_u8(&header);
    uint8_t word = cursor_u8(&header);
    if (padding != 0 || instruction_size == 0 || instruction_size > 4 || (word != 4 && word != 8))
        return false;

    *ret =
        (struct go_layout){ .is_relative = is_relative, .field_size = is_relative ? sizeof(uint32_t) : word };
    ret->count = read_word(&header, word);
    if (magic == MAGIC_1_2) {
        ret->index = header;
        ret->records = ret->names = whole;
    } else {
        read_word(&header, word); /* the number of files */
        ret->text = is_relative ? read_word(&header, word) : 0;
        ret->names = cursor_from(whole, read_word(&header, word));
        ret->units = cursor_from(whole, read_word(&header, word));
        ret->files = cursor_from(whole, read_word(&header, word));
        ret->values = cursor_from(whole, read_word(&header, word));
        ret->instruction_size = instruction_size;
        ret->is_since_1_20 = magic == MAGIC_1_20;
        ret->flags_at = magic == MAGIC_1_20 ? 41 : 37;
        ret->index = ret->records = cursor_from(whole, read_word(&header, word));
    }
    return !header.failed && !ret->names.failed && !ret->index.failed && ret->count > 0 &&
           ret->count <= ret->index.left / (2 * ret->field_size);
}

bool go_table_starts(const void *bytes, size_t length)
{
    struct go_layout layout;
    return go_layout_read(bytes, length, &layout);
}

bool go_table_lacks_text(const void *bytes, size_t length)
{
    struct go_layout layout;
    return go_layout_read(bytes, length, &layout) && layout.is_relative && layout.text == 0;
}

static bool read_functions(struct go_layout *layout, struct symbol_table *table)
{
    uint64_t start = read_word(&layout->index, layout->field_size);
    for (uint64_t i = 0; i < MIN(layout->count, SYMBOLS_MAX); i++) {
        struct cursor record = cursor_from(layout->records, read_word(&layout->index, layout->field_size));
        uint64_t end = read_word(&layout->index, layout->field_size);
        uint64_t start_again = read_word(&record, layout->field_size);
        struct cursor name = cursor_from(layout->names, cursor_u32(&record));
        if (layout->index.failed || record.failed || name.failed || start_again != start || end < start)
            return false;

        const char *text = (const char *)name.at;
        size_t offset = symbol_table_add_name(table, text, strnlen(text, MIN(name.left, SYMBOL_NAME_MAX)));
        symbol_table_add(table, layout->text + start, end - start, offset, SYMBOL_GLOBAL);
        start = end;
    }
    return true;
}

void go_table_read(const void *bytes, size_t length, uint64_t text, struct symbol_table *table)
{
    struct go_layout layout;
    if (!go_layout_read(bytes, length, &layout))
        return;
    if (layout.is_relative && layout.text == 0) {
        if (text == 0)
            return;
        layout.text = text;
    }
    if (read_functions(&layout, table))
        symbol_table_finish(table);
    else
        symbol_table_release(table);
}

static uint32_t u32_at(struct cursor cursor, size_t offset)
{
    cursor_bytes(&cursor, offset);
    return cursor_u32(&cursor);
}

static bool is_named(const struct go_layout *layout, struct cursor record, const char *expected)
{
    struct cursor name = cursor_from(layout->names, u32_at(record, RECORD_NAME_AT));
    const char *text = cursor_bytes(&name, strlen(expected) + 1);
    return text && memcmp(text, expected, strlen(expected) + 1) == 0;
}

/* These run a call on the system stack and come back, so the goroutine's frames are still the callers. */
static bool borrows_system_stack(const struct go_layout *layout, struct cursor record)
{
    static const char *const names[] = { "runtime.systemstack", "runtime.asmcgocall", "runtime.nanotime1",
                                         "runtime.walltime", "time.now" };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (is_named(layout, record, names[i]))
            return true;
    return false;
}

/* Its sizes start at 0, and change only if it makes one. */
static bool has_frame(const struct go_layout *layout, struct cursor record)
{
    struct cursor list = cursor_from(layout->values, u32_at(record, RECORD_FRAME_SIZES_AT));
    cursor_uleb(&list);
    cursor_uleb(&list);
    return cursor_uleb(&list) != 0;
}

static bool read_frame_sizes(const struct go_layout *layout, struct cursor record, uint64_t start,
                             uint64_t end, struct go_frames *frames)
{
    struct cursor rest = cursor_from(record, layout->flags_at);
    uint8_t flags = cursor_u8(&rest);
    if (rest.failed || u32_at(record, 0) != start)
        return false;

    /* Go's own tracebacks end at a signal handler too, but the thread's stack does not. */
    if (flags & FLAG_TOP_FRAME && !is_named(layout, record, "runtime.sigtramp"))
        return go_frames_add(frames, start, GO_FRAME_OUTERMOST);
    /* It leaves its goroutine for the scheduler, and never returns. */
    if (is_named(layout, record, "runtime.mcall"))
        return go_frames_add(frames, start, GO_FRAME_OUTERMOST);
    if (flags & FLAG_WRITES_SP && borrows_system_stack(layout, record))
        return go_frames_add(frames, start,
                             has_frame(layout, record) ? GO_FRAME_SWITCH : GO_FRAME_BARE_SWITCH);
    if (flags & (FLAG_TOP_FRAME | FLAG_WRITES_SP) || is_named(layout, record, "runtime.asyncPreempt") ||
        is_named(layout, record, "runtime.sigpanic"))
        return go_frames_add(frames, start, GO_FRAME_DEAD_END);

    /* Pairs of a change of size, with the sign in the lowest bit, and the length of code that it holds for.
     */
    uint32_t offset = u32_at(record, RECORD_FRAME_SIZES_AT), size = UINT32_MAX;
    struct cursor list = cursor_from(layout->values, offset);
    for (uint32_t change; offset != 0 && start < end && (change = (uint32_t)cursor_uleb(&list)) != 0;) {
        uint64_t length = (uint64_t)(uint32_t)cursor_uleb(&list) * layout->instruction_size;
        size += change >> 1 ^ -(change & 1);
        /* A few of the runtime's functions take more off the stack than they put on it. */
        if (length == 0 ||
            !go_frames_add(frames, start, size > INT32_MAX ? GO_FRAME_DEAD_END : (int32_t)size))
            return false;
        start += length;
    }
    return go_frames_add(frames, MIN(start, end), GO_FRAME_UNKNOWN);
}

void go_table_read_frames(const void *bytes, size_t length, uint64_t text, struct go_frames *frames)
{
    struct go_layout layout;
    if (!go_layout_read(bytes, length, &layout) || !layout.is_relative || (layout.text ?: text) == 0)
        return;

    frames->text = layout.text ?: text;
    uint64_t start = cursor_u32(&layout.index);
    for (uint64_t i = 0; i < MIN(layout.count, SYMBOLS_MAX); i++) {
        struct cursor record = cursor_from(layout.records, cursor_u32(&layout.index));
        uint64_t end = cursor_u32(&layout.index);
        if (layout.index.failed || !read_frame_sizes(&layout, record, start, end, frames)) {
            go_frames_release(frames);
            return;
        }
        start = end;
    }
    go_frames_add(frames, start, GO_FRAME_UNKNOWN);
}
