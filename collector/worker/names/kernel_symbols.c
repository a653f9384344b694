/* kallsyms gives no sizes. A function ends at the next one only where no other code can come between them. */
#include "worker/names/kernel_symbols.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "worker/names/lines.h"
#include "worker/names/symbol_table.h"

#define KALLSYMS_BYTES_MAX (256 * MIB)
#define READ_STEP (64 * KIB)
#define MODULE_FUNCTION_BYTES_MAX (64 * KIB)
#define SMALLEST_PAGE (4 * KIB)
#define WAITING_MARKS_MAX 4096
#define NO_NAME UINT32_MAX

struct kernel_symbols {
    struct symbol_table table;
    uint64_t text_start, text_end;
};

struct mark {
    uint64_t address;
    uint32_t name;
    enum symbol_binding binding;
};

/* The lines of the kernel itself come first, and then those of each module together. */
struct reader {
    struct symbol_table *table;
    char module[128]; /* whose the marks are; empty for the kernel itself */
    struct mark *marks;
    size_t count;
    uint64_t text_start;
    uint64_t text_end; /* UINT64_MAX until its line has come */
};

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

/* `next` is the address of the following mark, or 0. */
static uint64_t function_size(const struct reader *reader, uint64_t address, uint64_t next)
{
    /* The code for booting, after the text, has been freed. */
    if (!reader->module[0])
        return next > address && next <= reader->text_end ? next - address : 0;
    if (next > address && next - address <= MODULE_FUNCTION_BYTES_MAX)
        return next - address;
    return SMALLEST_PAGE - address % SMALLEST_PAGE;
}

/* `following` is the address of a mark above all of these, or 0. */
static void flush_marks(struct reader *reader, uint64_t following)
{
    if (reader->module[0] && reader->count > 0)
        qsort(reader->marks, reader->count, sizeof *reader->marks, compare_marks);

    for (size_t i = 0, next = 0; i < reader->count; i++) {
        const struct mark *mark = &reader->marks[i];
        while (next < reader->count && reader->marks[next].address <= mark->address)
            next++;
        uint64_t size = function_size(reader, mark->address,
                                      next < reader->count ? reader->marks[next].address : following);
        symbol_table_add(reader->table, mark->address, size, mark->name, mark->binding);
    }
    free(MOVE(reader->marks));
    reader->count = 0;
}

/* BPF programs and trampolines share pages, and others soon take their places. */
static bool is_generated(const char *module)
{
    return text_equal(module, "[bpf]") || text_after(module, "[__builtin__");
}

/* Padding before a function, and the bounds of sections: they end a function, and name none. */
static bool is_boundary(const char *name)
{
    return name[0] == '_' && (text_after(name, "__pfx_") || text_equal(name, "_etext") ||
                              (text_after(name, "__") && strstr(name, "_text_end")));
}

/* ADDRESS TYPE NAME, and for a module a tab and [MODULE] */
static void add_line(const char *line, void *userdata)
{
    struct reader *reader = userdata;
    uint64_t address;
    if (!line_read_hex(&line, &address) || address == 0 || line[0] == '\0' || line[1] != ' ')
        return;

    char type = line[0];
    const char *name = line + 2;
    const char *name_end = strchrnul(name, '\t');
    const char *module = *name_end ? name_end + 1 : "";
    if (text_equal(name, "_etext"))
        reader->text_end = address;
    else if (!strchr("tTwW", type) || is_generated(module))
        return;

    if (!module[0] && reader->text_start == 0)
        reader->text_start = address;
    if (strncmp(module, reader->module, sizeof reader->module - 1) != 0) {
        flush_marks(reader, 0);
        snprintf(reader->module, sizeof reader->module, "%s", module);
    }
    /* The kernel's own lines are in order, so they need not all be held at once. */
    if (!module[0] && reader->count >= WAITING_MARKS_MAX &&
        address > reader->marks[reader->count - 1].address)
        flush_marks(reader, address);
    if (reader->count == SYMBOLS_MAX)
        return;
    size_t length = MIN((size_t)(name_end - name), SYMBOL_NAME_MAX - 1);
    *ARRAY_APPEND(reader->marks, reader->count) = (struct mark){
        .address = address,
        .name = is_boundary(name) ? NO_NAME : (uint32_t)symbol_table_add_name(reader->table, name, length),
        /* The linker's own marks, such as _stext, are global; so the name alone decides among aliases. */
        .binding = type == 'w' || type == 'W' ? SYMBOL_WEAK : SYMBOL_GLOBAL,
    };
}

struct kernel_symbols *kernel_symbols_load(int fd)
{
    struct kernel_symbols *symbols = NEW(struct kernel_symbols);
    struct reader reader = { .table = &symbols->table, .text_end = UINT64_MAX };
    struct lines lines = { 0 };
    AUTO_FREE char *piece = NEW_ARRAY(char, READ_STEP);

    ssize_t got = 1;
    for (size_t at = 0; got > 0 && at < KALLSYMS_BYTES_MAX; at += (size_t)got) {
        got = TEMP_FAILURE_RETRY(pread(fd, piece, READ_STEP, (off_t)at));
        lines_add(&lines, piece, (size_t)MAX(got, 0), add_line, &reader);
    }
    flush_marks(&reader, 0);
    symbol_table_finish(&symbols->table);

    /* With lines missing, a function would reach over its neighbours. */
    if (got != 0 || reader.text_end == UINT64_MAX || symbols->table.count == 0) {
        kernel_symbols_free(symbols);
        return NULL;
    }
    symbols->text_start = reader.text_start;
    symbols->text_end = reader.text_end;
    return symbols;
}

bool kernel_symbols_are_fixed_at(const struct kernel_symbols *symbols, uint64_t address)
{
    return address >= symbols->text_start && address < symbols->text_end;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    if (symbols)
        symbol_table_release(&symbols->table);
    free(symbols);
}

bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address, struct symbol *ret)
{
    const struct symbol_entry *entry = symbol_table_find(&symbols->table, address);
    if (entry)
        *ret = (struct symbol){ .name = symbol_table_name(&symbols->table, entry), .start = entry->start };
    return entry != NULL;
}
