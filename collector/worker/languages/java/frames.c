/* From the walker's keys to frames. */
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "worker/languages/java/methods.h"

#include <stddef.h>

#define TABLE_BYTES_MAX (4 * MIB)
#define INLINED_MAX 128
#define STUB_NAME_MAX 64

/* An nmethod in a later state is still being built, or up to 17 is dead. Its classes may be gone. */
#define STATE_NOT_ENTRANT 2

enum memo_kind {
    MEMO_INTERPRETED = 1,
    MEMO_COMPILED,
    MEMO_TABLE
};

enum table_kind {
    TABLE_PCS,
    TABLE_SCOPES,
    TABLE_METADATA,
    TABLE_COUNT
};

struct area {
    uint64_t start, end;
};

static struct span span_of(const struct buffer *buffer)
{
    return (struct span){ buffer->data, buffer->length };
}

static void name_interpreted(const struct java_reader *reader, struct span key)
{
    struct java_interpreted frame = { 0 };
    memcpy(&frame, key.bytes, key.size = MIN(key.size, sizeof frame));
    struct java_method copied = { .class_size = MIN(frame.class_size, JAVA_TEXT_MAX),
                                  .name_size = MIN(frame.name_size, JAVA_TEXT_MAX) };
    size_t size = (size_t)copied.class_size + copied.name_size;
    uint16_t bci = frame.bci;
    frame.bci = 0;
    key.bytes = &frame;

    struct span known = naming_recall(reader->naming, MEMO_INTERPRETED, key);
    AUTO_BUFFER struct buffer method = { 0 };
    if (!known.bytes && java_method_read(reader, frame.method, &method)) {
        const struct java_method *now = (void *)method.data;
        bool is_archived =
            frame.method >= reader->facts->archive_start && frame.method < reader->facts->archive_end;
        if (is_archived || (now->class_size == copied.class_size && now->name_size == copied.name_size &&
                            memcmp(now->texts, frame.texts, size) == 0))
            known = naming_remember(reader->naming, MEMO_INTERPRETED, key, span_of(&method));
    }
    /* Only the line is lost with the method. */
    if (!known.bytes && copied.class_size > 0 && copied.name_size > 0) {
        buffer_truncate(&method, 0);
        buffer_add(&method, &copied, sizeof copied);
        buffer_add(&method, frame.texts, size);
        known = span_of(&method);
    }
    java_method_name(reader, known, bci, false);
}

static uint64_t number_at(struct cursor bytes, size_t offset, size_t size)
{
    bytes = cursor_from(bytes, offset);
    return cursor_unsigned(&bytes, size);
}

/* A freed nmethod keeps its id and its method, even once its block is in use again, until they are
 * overwritten. */
static bool is_alive(const struct java_reader *reader, const struct java_compiled *frame)
{
    const struct java_layout *layout = &reader->layout;
    char bytes[2 * JAVA_STRUCT_MAX];
    struct cursor block =
        cursor_make(bytes, MIN((size_t)layout->block_size + layout->nmethod_size, sizeof bytes));
    struct cursor nmethod = cursor_from(block, layout->block_size);
    return memory_read(reader->naming->memory, frame->nmethod - layout->block_size, bytes, block.left) &&
           number_at(block, layout->block_used, 1) == 1 &&
           number_at(nmethod, layout->blob_header_size, 2) == layout->nmethod_size &&
           number_at(nmethod, layout->blob_maps, 8) == frame->maps &&
           number_at(nmethod, reader->facts->nmethod_state, 1) <= STATE_NOT_ENTRANT &&
           number_at(nmethod, layout->nmethod_method, 8) == frame->method &&
           number_at(nmethod, layout->nmethod_id, 4) == frame->id;
}

static void find_tables(const struct java_reader *reader, uint64_t nmethod, struct area ret[TABLE_COUNT])
{
    const struct java_facts *facts = reader->facts;
    int memory = reader->naming->memory;
    uint64_t pcs = memory_number(memory, nmethod + facts->nmethod_pcs, 4);

    if (reader->layout.version < JAVA_WITH_OFFSETS) {
        uint64_t scopes = memory_number(memory, nmethod + facts->nmethod_scopes, 8);
        ret[TABLE_METADATA] =
            (struct area){ nmethod + memory_number(memory, nmethod + facts->nmethod_metadata, 4), scopes };
        ret[TABLE_SCOPES] = (struct area){ scopes, nmethod + pcs };
        ret[TABLE_PCS] =
            (struct area){ nmethod + pcs,
                           nmethod + memory_number(memory, nmethod + facts->nmethod_dependencies, 4) };
        return;
    }
    uint64_t fixed = memory_number(memory, nmethod + facts->nmethod_data, 8);
    uint64_t end = memory_number(memory, nmethod + facts->nmethod_data_size, 4);
    uint64_t scopes = memory_number(memory, nmethod + facts->nmethod_scopes, 4);
    uint64_t changing = memory_number(memory, nmethod + facts->blob_data, 8);
    ret[TABLE_PCS] = (struct area){ fixed + pcs, fixed + (scopes > pcs ? scopes : end) };
    ret[TABLE_SCOPES] = (struct area){ fixed + scopes, fixed + (scopes > pcs ? end : pcs) };
    ret[TABLE_METADATA] =
        (struct area){ changing + memory_number(memory, nmethod + facts->blob_relocation_size, 4),
                       changing + memory_number(memory, nmethod + facts->blob_data_size, 4) };
}

/* They are kept whole, so that its other addresses can be named once the code or the process has gone. */
static bool read_tables(const struct java_reader *reader, const struct java_compiled *frame,
                        struct span ret[TABLE_COUNT])
{
    uint64_t key[] = { frame->nmethod, frame->id, 0 };
    struct area areas[TABLE_COUNT];
    bool are_found = false;

    for (size_t i = 0; i < TABLE_COUNT; i++) {
        key[2] = i;
        ret[i] = naming_recall(reader->naming, MEMO_TABLE, (struct span){ key, sizeof key });
        if (ret[i].bytes)
            continue;
        if (!are_found)
            find_tables(reader, frame->nmethod, areas);
        are_found = true;

        /* A native method's wrapper has none. */
        size_t size = areas[i].end > areas[i].start ? areas[i].end - areas[i].start : 0;
        if (size > TABLE_BYTES_MAX)
            return false;
        AUTO_FREE char *bytes = must_realloc(NULL, size + 1, 1);
        if ((size > 0 && !memory_read(reader->naming->memory, areas[i].start, bytes, size)) ||
            !is_alive(reader, frame))
            return false;
        ret[i] = naming_remember(reader->naming, MEMO_TABLE, (struct span){ key, sizeof key },
                                 (struct span){ bytes, size });
    }
    return true;
}

/* Live code keeps the classes of all its methods loaded. */
static struct span method_of(const struct java_reader *reader, const struct java_compiled *frame,
                             uint64_t address)
{
    const uint64_t key[] = { frame->nmethod, frame->id, address };
    struct span known = naming_recall(reader->naming, MEMO_COMPILED, (struct span){ key, sizeof key });
    AUTO_BUFFER struct buffer method = { 0 };
    if (known.bytes || !is_alive(reader, frame) || !java_method_read(reader, address, &method) ||
        !is_alive(reader, frame))
        return known;
    return naming_remember(reader->naming, MEMO_COMPILED, (struct span){ key, sizeof key }, span_of(&method));
}

/* An entry describes the code that ends at its offset. A call of a stub may have none, which gives 0. */
static uint32_t find_scope(const struct java_reader *reader, const struct java_compiled *frame,
                           struct span pcs)
{
    const struct java_facts *facts = reader->facts;
    for (size_t at = 0; facts->pc_size > 0 && at + facts->pc_size <= pcs.size; at += facts->pc_size) {
        struct cursor entry = cursor_make((const char *)pcs.bytes + at, facts->pc_size);
        int64_t end = (int32_t)number_at(entry, facts->pc_offset, 4);
        if (frame->is_interrupted ? end > frame->offset : end == frame->offset)
            return (uint32_t)number_at(entry, facts->pc_scope, 4);
    }
    return 0;
}

static void name_compiled(const struct java_reader *reader, struct span key)
{
    struct java_compiled frame = { 0 };
    memcpy(&frame, key.bytes, MIN(key.size, sizeof frame));
    struct span outermost = method_of(reader, &frame, frame.method), tables[TABLE_COUNT];
    uint32_t scope = outermost.bytes && read_tables(reader, &frame, tables)
                         ? find_scope(reader, &frame, tables[TABLE_PCS])
                         : 0;
    if (!scope)
        java_method_name(reader, outermost, frame.offset == JAVA_NO_OFFSET ? -1 : INT64_MAX, false);

    /* A scope starts with its caller's scope, its method's index from 1, and its bytecode's index from 1. */
    for (int depth = 1; scope; depth++) {
        struct cursor stream =
            cursor_from(cursor_make(tables[TABLE_SCOPES].bytes, tables[TABLE_SCOPES].size), scope);
        scope = java_stream_number(reader, &stream);
        struct cursor entry =
            cursor_from(cursor_make(tables[TABLE_METADATA].bytes, tables[TABLE_METADATA].size),
                        (java_stream_number(reader, &stream) - UINT64_C(1)) * 8);
        int64_t bci = (int64_t)java_stream_number(reader, &stream) - 1;
        if (stream.failed || depth == INLINED_MAX) {
            java_method_name(reader, (struct span){ 0 }, 0, false);
            return;
        }
        java_method_name(reader, method_of(reader, &frame, cursor_u64(&entry)), bci, scope != 0);
    }
}

static void name_stub(struct naming *naming, struct java_stub stub)
{
    char text[STUB_NAME_MAX];
    AUTO_FREE char *name =
        must_format("[%s]", stub.kind == JAVA_FROZEN ? "frames on the heap"
                            : *memory_text(naming->memory, stub.name, text, sizeof text) ? text
                                                                                         : "stub");
    naming_add(naming,
               (struct named_frame){ name, .role = stub.kind == JAVA_FROZEN ? ROLE_PLAIN : ROLE_RUNTIME });
}

void java_name(const struct interpreter *interpreter, struct naming *naming, struct span key)
{
    struct java_reader reader = { .facts = interpreter->facts, .naming = naming };
    struct java_stub start = { 0 };
    memcpy(&reader.layout, interpreter->layout.details, sizeof reader.layout);
    memcpy(&start, key.bytes, MIN(key.size, sizeof start));

    if ((uint16_t)start.kind == JAVA_INTERPRETED)
        name_interpreted(&reader, key);
    else if ((uint16_t)start.kind == JAVA_COMPILED)
        name_compiled(&reader, key);
    else
        name_stub(naming, start);
}
