#include "worker/languages/javascript/lines.h"

#include "lib/base/cleanup.h"
#include "lib/base/cursor.h"
#include "lib/base/memory.h"
#include "worker/languages/javascript/javascript.h"

#define TABLE_BYTES_MAX (1 * MIB)
#define SOURCE_LENGTH_MAX (64 * MIB)
#define LINES_MAX (2 * MIB)
#define STRING_LINKS_MAX 4
#define NO_TYPE UINT16_MAX

#define KIND_LINES 1

/* The first two bytecodes double and quadruple the operands of the next. */
#define PREFIX_BYTECODES 2

#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029

static uint64_t word_at(int memory, uint64_t address)
{
    return memory_number(memory, address, sizeof(uint64_t));
}

/* An object that the collector has moved has none. */
static uint64_t type_of(int memory, uint64_t object)
{
    uint16_t type;
    uint64_t map = v8_object(word_at(memory, object));
    return map && memory_read(memory, map + V8_MAP_TYPE, &type, sizeof type) ? type : NO_TYPE;
}

/* Gives an array's bytes, which start at `data` in it. They are empty if it cannot be read. */
static struct buffer read_array(int memory, uint64_t array, uint64_t data)
{
    struct buffer bytes = { 0 };
    size_t size = (uint32_t)v8_integer(word_at(memory, array + V8_ARRAY_LENGTH));
    if (size > 0 && size <= TABLE_BYTES_MAX) {
        AUTO_FREE char *copy = must_realloc(NULL, size, 1);
        if (memory_read(memory, array + data, copy, size))
            buffer_add(&bytes, copy, size);
    }
    return bytes;
}

/* The table has the size of the code's prologue, and then that of each bytecode's instructions. */
static bool find_in_baseline(const struct bytecode_sizes *sizes, const struct javascript_layout *layout,
                             int memory, const struct javascript_place *place, int64_t *ret)
{
    AUTO_BUFFER struct buffer table = read_array(memory, place->baseline_offsets, V8_ARRAY_DATA);
    AUTO_BUFFER struct buffer bytecode = read_array(memory, place->bytecode, layout->bytecode_data);
    struct cursor steps = cursor_make(table.data, table.length),
                  left = cursor_make(bytecode.data, bytecode.length);

    *ret = -1;
    for (uint64_t end = cursor_uleb(&steps); end <= (uint32_t)place->offset; end += cursor_uleb(&steps)) {
        *ret = (int64_t)(bytecode.length - left.left);
        uint64_t code = cursor_unsigned(&left, 1), scale = code < PREFIX_BYTECODES ? code + 1 : 0;
        if (scale > 0)
            code = cursor_unsigned(&left, 1);
        if (code >= sizes->count || steps.failed || left.failed)
            return false;
        cursor_bytes(&left, sizes->sizes[scale * sizes->count + code] - 1U);
    }
    return !steps.failed;
}

/* The bytecode may have been freed since the sample, so it must still look as it did then. */
static int32_t find_script_offset(const struct interpreter *interpreter,
                                  const struct javascript_layout *layout, int memory,
                                  const struct javascript_place *place)
{
    int64_t offset = place->offset;
    if (place->baseline_offsets && !find_in_baseline(interpreter->facts, layout, memory, place, &offset))
        return -1;

    AUTO_BUFFER struct buffer table = read_array(memory, place->positions, V8_ARRAY_DATA);
    if (offset < -1 || offset >= place->bytecode_length ||
        type_of(memory, place->bytecode) != layout->type_bytecode ||
        (uint32_t)v8_integer(word_at(memory, place->bytecode + V8_ARRAY_LENGTH)) != place->bytecode_length ||
        v8_object(word_at(memory, place->bytecode + layout->bytecode_positions)) != place->positions)
        return -1;

    struct v8_search search = { .left = (uint32_t)(offset + 1) };
    for (size_t i = 0; i < table.length; i++)
        if (!v8_search_take(&search, (uint8_t)table.data[i], layout->position_flag_bits))
            break;
    return v8_position_offset(search.position);
}

/* Gives the address of a string's characters, or 0. V8 flattens a source before it parses it. */
static uint64_t find_characters(int memory, uint64_t string, size_t *ret_width)
{
    uint64_t start = 0;
    for (int i = 0; i < STRING_LINKS_MAX; i++) {
        uint64_t type = type_of(memory, string), kind = type & V8_REPRESENTATION;
        uint64_t more = word_at(memory, string + V8_STRING_MORE);
        *ret_width = type & V8_ONE_BYTE ? 1 : 2;
        if (type >= V8_FIRST_NONSTRING || (kind == V8_EXTERNAL && type & V8_UNCACHED) ||
            (kind == V8_CONS &&
             memory_number(memory, v8_object(more) + V8_STRING_LENGTH, sizeof(uint32_t)) > 0))
            return 0;
        if (kind == V8_SEQUENTIAL || kind == V8_EXTERNAL)
            return (kind == V8_EXTERNAL ? more : string + V8_STRING_DATA) + start * *ret_width;
        if (kind == V8_SLICED)
            start = (uint32_t)v8_integer(more);
        string = v8_object(word_at(memory, string + V8_STRING_DATA));
    }
    return 0;
}

/* Adds the offset at which each line but the first starts. */
static bool add_line_starts(struct buffer *starts, int memory, uint64_t characters, size_t width,
                            uint32_t length)
{
    uint8_t bytes[64 * KIB];
    unsigned last = 0;
    for (uint32_t offset = 0; offset < length;) {
        size_t size = MIN(sizeof bytes, (length - offset) * width);
        if (starts->length > LINES_MAX * sizeof offset ||
            !memory_read(memory, characters + offset * width, bytes, size))
            return false;
        for (size_t i = 0; i < size; i += width) {
            unsigned character = width == 2 ? bytes[i] + 256U * bytes[i + 1] : bytes[i];
            offset++;
            if (character == '\n' && last == '\r')
                buffer_truncate(starts, starts->length - sizeof offset);
            if (character == '\n' || character == '\r' || character == LINE_SEPARATOR ||
                character == PARAGRAPH_SEPARATOR)
                buffer_add(starts, &offset, sizeof offset);
            last = character;
        }
    }
    return true;
}

/* The source of the frame's script, or 0 if that is no longer at its address. */
static uint64_t find_source(const struct javascript_layout *layout, int memory,
                            const struct javascript_frame *frame)
{
    uint64_t source = v8_object(word_at(memory, frame->script + V8_SCRIPT_SOURCE));
    bool is_same = type_of(memory, frame->script) == layout->type_script &&
                   (uint32_t)v8_integer(word_at(memory, frame->script + V8_SCRIPT_ID)) == frame->script_id &&
                   memory_number(memory, source + V8_STRING_LENGTH, sizeof(uint32_t)) == frame->source_length;
    return is_same ? source : 0;
}

/* The number of a script's first line from 0, and the starts of the others. Empty if it has too many. */
static struct span find_lines(const struct javascript_layout *layout, struct naming *naming,
                              const struct javascript_frame *frame)
{
    const uint64_t identity[] = { frame->isolate, frame->script_id, frame->source_length };
    struct span key = { identity, sizeof identity }, known = naming_recall(naming, KIND_LINES, key);
    if (known.bytes)
        return known;

    size_t width;
    int memory = naming->memory;
    uint64_t source = find_source(layout, memory, frame),
             characters = find_characters(memory, source, &width);
    if (!source || !characters || frame->source_length > SOURCE_LENGTH_MAX)
        return (struct span){ 0 };

    AUTO_BUFFER struct buffer lines = { 0 };
    int32_t first = v8_integer(word_at(memory, frame->script + V8_SCRIPT_FIRST_LINE));
    buffer_add(&lines, &first, sizeof first);
    bool is_read = add_line_starts(&lines, memory, characters, width, frame->source_length);
    if (find_source(layout, memory, frame) != source)
        return (struct span){ 0 };
    return naming_remember(naming, KIND_LINES, key, (struct span){ lines.data, is_read ? lines.length : 0 });
}

uint32_t javascript_line_of(const struct interpreter *interpreter, struct naming *naming,
                            const struct javascript_frame *frame)
{
    struct javascript_layout layout;
    memcpy(&layout, interpreter->layout.details, sizeof layout);
    int32_t offset = frame->place.bytecode
                         ? find_script_offset(interpreter, &layout, naming->memory, &frame->place)
                         : frame->place.offset;
    if (offset < 0 || (uint32_t)offset > frame->source_length)
        return 0;

    struct span lines = find_lines(&layout, naming, frame);
    const int32_t *starts = lines.bytes;
    size_t line = 1, end = lines.size / sizeof *starts;
    if (end == 0)
        return 0;
    while (line < end) {
        size_t middle = line + (end - line) / 2;
        if (starts[middle] <= offset)
            line = middle + 1;
        else
            end = middle;
    }
    return (uint32_t)MAX((int64_t)line + starts[0], 0);
}
