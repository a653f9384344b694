#include "worker/symbolizer/go_lines.h"

#include "worker/names/elf_symbols.h"
#include "worker/symbolizer/source_frames.h"

enum {
    /* Words of the runtime's `_func`. */
    RECORD_NAME = 1,
    RECORD_FILES = 5,
    RECORD_LINES = 6,
    RECORD_LIST_COUNT = 7,
    RECORD_UNIT = 8,

    LIST_OF_CALLS = 2, /* PCDATA_InlTreeIndex */
    DATA_OF_CALLS = 3, /* FUNCDATA_InlTree */

    /* The words of `moduledata` that may be `gofunc`. It moves from one release to the next. */
    MODULE_DATA_FIRST = 38,
    MODULE_DATA_LAST = 48,
    TREES_CHECKED = 64,
    INLINED_CALLS_MAX = 1024 /* a damaged table may have a loop */
};

struct go_function {
    uint32_t start, end; /* from the first function */
    struct cursor record;
    uint32_t calls_list; /* 0 if it inlines nothing */
    uint32_t tree;
};

struct inlined_call {
    const char *name;
    uint32_t caller; /* an offset in the function that has the caller's line */
};

static uint32_t word_at(struct cursor cursor, uint64_t index)
{
    cursor_array(&cursor, index, sizeof(uint32_t));
    return cursor_u32(&cursor);
}

static const char *text_at(struct cursor texts, uint32_t offset)
{
    cursor_bytes(&texts, offset);
    return cursor_string(&texts);
}

static struct go_function function_at(const struct go_layout *layout, uint64_t place)
{
    struct go_function function = { .start = word_at(layout->index, 2 * place),
                                    .end = word_at(layout->index, 2 * place + 2),
                                    .record =
                                        cursor_from(layout->records, word_at(layout->index, 2 * place + 1)) };
    struct cursor lists = cursor_from(function.record, layout->flags_at + 2);
    uint32_t data_count = cursor_u8(&lists), list_count = word_at(function.record, RECORD_LIST_COUNT);
    function.tree = word_at(lists, (uint64_t)list_count + DATA_OF_CALLS);
    if (list_count > LIST_OF_CALLS && data_count > DATA_OF_CALLS && function.tree != UINT32_MAX)
        function.calls_list = word_at(lists, LIST_OF_CALLS);
    return function;
}

/* A list has pairs of a change, with the sign in the lowest bit, and a length of code. Negative if unknown.
 */
static int32_t value_at(const struct go_layout *layout, uint32_t list, uint32_t offset)
{
    struct cursor cursor = cursor_from(layout->values, list);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = 0; list != 0;) {
        uint32_t change = (uint32_t)cursor_uleb(&cursor);
        if (cursor.failed || (change == 0 && end > 0))
            break;
        value += change >> 1 ^ -(change & 1);
        end += cursor_uleb(&cursor) * layout->instruction_size;
        if (offset < end)
            return (int32_t)value;
    }
    return -1;
}

static bool read_call(const struct go_lines *lines, const struct go_function *function, int32_t index,
                      struct inlined_call *ret)
{
    /* In words. Go 1.20 dropped the caller's index, file and line from the start, and added one at the end.
     */
    uint64_t size = lines->layout.is_since_1_20 ? 4 : 5, name_at = lines->layout.is_since_1_20 ? 1 : 3;
    struct cursor call = cursor_from(lines->function_data, function->tree);
    cursor_array(&call, (uint64_t)index * size + name_at, sizeof(uint32_t));
    uint32_t name = cursor_u32(&call);
    *ret = (struct inlined_call){ text_at(lines->layout.names, name), cursor_u32(&call) };
    return !call.failed && *ret->name && (name == 0 || ret->name[-1] == '\0') &&
           ret->caller < function->end - function->start;
}

bool go_lines_are_sound(const struct go_lines *lines)
{
    size_t checked = 0, named = 0;
    for (uint64_t i = 0; i < lines->layout.count && checked < TREES_CHECKED; i++) {
        struct go_function function = function_at(&lines->layout, i);
        struct inlined_call call;
        if (function.calls_list == 0)
            continue;
        if (!read_call(lines, &function, 0, &call))
            return false;
        checked++;
        named += call.name != (const char *)lines->layout.names.at; /* zeros would pass otherwise */
    }
    return named > 0 || checked == 0;
}

bool go_lines_read(const struct elf_file *file, struct go_lines *ret)
{
    uint64_t module[MODULE_DATA_LAST + 1];
    if (!elf_symbols_find_go(file, &ret->layout, module, ARRAY_SIZE(module)))
        return false;
    for (size_t i = MODULE_DATA_FIRST; i <= MODULE_DATA_LAST; i++) {
        const Elf_Data *data = elf_file_data_from(file, module[i]);
        ret->function_data = data ? cursor_make(data->d_buf, data->d_size) : (struct cursor){ 0 };
        if (go_lines_are_sound(ret))
            return true;
    }
    return false;
}

static void add_frame(const struct go_layout *layout, const struct go_function *function, const char *name,
                      uint32_t offset, struct buffer *frames)
{
    int32_t file = value_at(layout, word_at(function->record, RECORD_FILES), offset);
    int32_t line = value_at(layout, word_at(function->record, RECORD_LINES), offset);
    uint64_t slot = (uint64_t)word_at(function->record, RECORD_UNIT) + (uint32_t)file;
    bool is_known = file >= 0 && line >= 0 && slot < layout->units.left / sizeof(uint32_t);
    source_frames_add(frames, (struct source_frame){
                                  name, is_known ? text_at(layout->files, word_at(layout->units, slot)) : "",
                                  is_known ? (uint32_t)line : 0 });
}

bool go_lines_find(const struct go_lines *lines, uint64_t address, struct buffer *frames)
{
    const struct go_layout *layout = &lines->layout;
    uint64_t from_text = address - layout->text, place = 0;
    for (uint64_t end = layout->count; place + 1 < end;) {
        uint64_t middle = place + (end - place) / 2;
        if (word_at(layout->index, 2 * middle) <= from_text)
            place = middle;
        else
            end = middle;
    }
    struct go_function function = function_at(layout, place);
    uint32_t offset = (uint32_t)(from_text - function.start);
    /* C code that Go's own linker placed has a record, but no lines. */
    if (from_text < function.start || from_text >= function.end ||
        word_at(function.record, RECORD_LINES) == 0)
        return false;

    struct inlined_call call;
    for (size_t count = 1; count < INLINED_CALLS_MAX; count++, offset = call.caller) {
        int32_t index = value_at(layout, function.calls_list, offset);
        if (index < 0 || !read_call(lines, &function, index, &call))
            break;
        if (count < SOURCE_FRAMES_MAX - 1)
            add_frame(layout, &function, call.name, offset, frames);
        else if (count == SOURCE_FRAMES_MAX - 1)
            source_frames_add(frames, (struct source_frame){ SOURCE_FRAMES_MISSING, "", 0 });
    }
    add_frame(layout, &function, text_at(layout->names, word_at(function.record, RECORD_NAME)), offset,
              frames);
    return true;
}
