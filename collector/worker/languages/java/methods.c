#include "worker/languages/java/methods.h"

#include "worker/languages/characters.h"

#include <fnmatch.h>

#define LINES_BYTES_MAX (256 * KIB)

/* In a table of lines, two numbers follow this byte. Any other holds both, or ends the table if it is 0. */
#define LINES_ESCAPE 0xff

/* UNSIGNED5: a byte below 192 ends a number. From 21, no byte is 0. */
#define NUMBER_BYTES_MAX 5
#define NUMBER_LAST_BELOW 192
#define NUMBER_SHIFT 6
#define VERSION_WITHOUT_ZEROS 21

/* They only pass a call on. */
static const char runtime_classes[] =
    "@(java.lang.invoke.@(LambdaForm$*|*$Holder)|jdk.internal.reflect.*|com.sun.tools.javac.launcher.*)";

uint32_t java_stream_number(const struct java_reader *reader, struct cursor *stream)
{
    uint32_t sum = 0, least = reader->layout.version >= VERSION_WITHOUT_ZEROS;
    for (int i = 0; i < NUMBER_BYTES_MAX; i++) {
        uint32_t byte = cursor_u8(stream);
        sum += (byte - least) << NUMBER_SHIFT * i;
        if (byte < NUMBER_LAST_BELOW)
            break;
    }
    return sum;
}

static uint32_t signed_number(const struct java_reader *reader, struct cursor *stream)
{
    uint32_t number = java_stream_number(reader, stream);
    return number >> 1 ^ -(number & 1);
}

/* That of the last entry at or before the bytecode. Entries are in no order. */
static uint32_t find_line(const struct java_reader *reader, struct cursor table, uint32_t wanted)
{
    uint32_t bci = 0, line = 0, best_bci = 0, best_line = 0;
    for (uint8_t byte; (byte = cursor_u8(&table)) != 0;) {
        bci += byte == LINES_ESCAPE ? signed_number(reader, &table) : byte >> 3U;
        line += byte == LINES_ESCAPE ? signed_number(reader, &table) : byte & 7U;
        if (bci == wanted)
            return line;
        if (bci < wanted && bci >= best_bci) {
            best_bci = bci;
            best_line = line;
        }
    }
    return best_line;
}

static bool add_memory(int memory, uint64_t address, size_t size, struct buffer *out)
{
    bool is_read = memory_read(memory, address, buffer_reserve(out, size), size);
    buffer_commit(out, is_read ? size : 0);
    return is_read;
}

/* Gives how many bytes it added. */
static uint16_t add_symbol(const struct java_reader *reader, uint64_t reference, struct buffer *out)
{
    int memory = reader->naming->memory;
    uint64_t symbol = memory_number(memory, reference, sizeof symbol);
    size_t size = MIN(memory_number(memory, symbol + reader->layout.symbol_length, 2), JAVA_TEXT_MAX);
    return add_memory(memory, symbol + reader->layout.symbol_text, size, out) ? (uint16_t)size : 0;
}

bool java_method_read(const struct java_reader *reader, uint64_t address, struct buffer *out)
{
    const struct java_layout *layout = &reader->layout;
    const struct java_facts *facts = reader->facts;
    int memory = reader->naming->memory;

    uint64_t constant = memory_number(memory, address + layout->method_const, 8);
    uint64_t pool = memory_number(memory, constant + layout->const_pool, 8),
             entries = pool + layout->pool_size;
    uint64_t class = memory_number(memory, pool + layout->pool_class, 8);
    uint64_t source = memory_number(
        memory, facts->pool_source ? pool + facts->pool_source : class + facts->class_source, 2);

    struct java_method method = { .code_size = (uint16_t)memory_number(
                                      memory, constant + layout->const_code_size, 2) };
    buffer_add(out, &method, sizeof method);
    method.class_size = add_symbol(reader, class + layout->class_name, out);
    method.name_size =
        add_symbol(reader, entries + 8 * memory_number(memory, constant + layout->const_name, 2), out);
    method.source_size = source ? add_symbol(reader, entries + 8 * source, out) : 0;
    memcpy(out->data, &method, sizeof method);

    /* The table follows the bytecode. */
    uint64_t start = layout->const_size + (uint64_t)method.code_size;
    uint64_t size = 8 * memory_number(memory, constant + facts->const_whole_size, 4) - start;
    if (memory_number(memory, constant + facts->const_flags, 2) & facts->has_lines_flag &&
        size <= LINES_BYTES_MAX)
        add_memory(memory, constant + start, size, out);
    return method.class_size > 0 && method.name_size > 0;
}

/* From modified UTF-8, which encodes each unit of UTF-16 by itself. */
static void add_text(struct buffer *out, const void *bytes, size_t size)
{
    AUTO_BUFFER struct buffer units = { 0 };
    for (struct cursor text = cursor_make(bytes, size); text.left > 0;) {
        unsigned unit = cursor_u8(&text);
        int more = (unit >= 0xc0) + (unit >= 0xe0);
        for (unit &= more > 0 ? 0x3fU >> more : 0xff; more > 0; more--)
            unit = unit << 6 | (cursor_u8(&text) & 0x3fU);
        buffer_add(&units, &(uint16_t){ unit == '/' ? '.' : (uint16_t)unit }, sizeof(uint16_t));
    }
    characters_add(out, units.data, units.length, sizeof(uint16_t));
    if (size == JAVA_TEXT_MAX)
        buffer_add_text(out, "…");
}

void java_method_name(const struct java_reader *reader, struct span method, int64_t bci, bool is_inlined)
{
    struct cursor rest = cursor_make(method.bytes, method.size);
    struct java_method sizes;
    cursor_copy(&rest, &sizes, sizeof sizes);
    const char *class = cursor_bytes(&rest, sizes.class_size), *own = cursor_bytes(&rest, sizes.name_size);
    const char *file = cursor_bytes(&rest, sizes.source_size);
    if (rest.failed) {
        naming_add(reader->naming, (struct named_frame){ .is_inlined = is_inlined });
        return;
    }

    /* A hidden class's name ends in its address, which would keep its runs apart. */
    const char *address = memmem(class, sizes.class_size, "+0x", strlen("+0x"));
    AUTO_BUFFER struct buffer name = { 0 }, source = { 0 };
    add_text(&name, class, address ? (size_t)(address - class) : sizes.class_size);
    bool is_runtime = fnmatch(runtime_classes, buffer_text(&name), FNM_EXTMATCH) == 0;
    buffer_add_char(&name, '.');
    add_text(&name, own, sizes.name_size);
    add_text(&source, file, sizes.source_size);

    uint32_t line = bci < sizes.code_size ? find_line(reader, rest, (uint32_t)MAX(bci, 0)) : 0;
    naming_add(reader->naming, (struct named_frame){ name.data, source.data, line,
                                                     is_runtime ? ROLE_RUNTIME : ROLE_PLAIN, is_inlined });
}
