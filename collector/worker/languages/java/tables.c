#include "worker/languages/java/tables.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "worker/languages/memory.h"

#include <string.h>

#define ENTRIES_MAX 4096
#define ENTRY_BYTES_MAX 128
#define NAME_BYTES 96
#define PAGE_BYTES 4096
#define PAGES 64

/* Thousands of small reads would delay the first frames. */
struct pages {
    int memory;
    uint64_t starts[PAGES];
    char bytes[PAGES][PAGE_BYTES];
};

/* Gives how many bytes it could read. */
static size_t pages_read(struct pages *pages, uint64_t address, char *to, size_t size)
{
    size_t done = 0;
    for (size_t part; done < size; done += part) {
        size_t offset = (address + done) % PAGE_BYTES;
        uint64_t start = address + done - offset, slot = start / PAGE_BYTES % PAGES;
        if (!start || pages->starts[slot] != start)
            pages->starts[slot] =
                memory_read(pages->memory, start, pages->bytes[slot], PAGE_BYTES) ? start : 0;
        if (!pages->starts[slot])
            break;
        part = MIN(size - done, PAGE_BYTES - offset);
        memcpy(to + done, pages->bytes[slot] + offset, part);
    }
    return done;
}

static void read_name(struct pages *pages, uint64_t address, char ret[NAME_BYTES])
{
    ret[pages_read(pages, address, ret, NAME_BYTES - 1)] = '\0';
}

/* Exported variables give a table's address, and where its entries have each member. */
struct source {
    const struct exports *exports;
    struct pages *pages;
    const char *table;
    char entry[ENTRY_BYTES_MAX];
};

static uint64_t variable(const struct source *source, const char *ending)
{
    AUTO_FREE char *name = must_format("gHotSpotVM%s%s", source->table, ending);
    return memory_number(source->pages->memory, exports_find(source->exports, name).address,
                         sizeof(uint64_t));
}

static uint64_t member(const struct source *source, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    if (offset <= sizeof source->entry - size)
        memcpy(&value, source->entry + offset, size);
    return value;
}

static void read_table(struct exports *ret, struct source source, const char *name_member,
                       const char *value_member, size_t value_size)
{
    uint64_t address = variable(&source, "s"), stride = variable(&source, "EntryArrayStride");
    uint64_t name_at = variable(&source, name_member), value_at = variable(&source, value_member);
    uint64_t field_at = variable(&source, "EntryFieldNameOffset");
    uint64_t static_at = variable(&source, "EntryAddressOffset");
    char name[NAME_BYTES], field[NAME_BYTES] = "", whole[2 * NAME_BYTES + 2];

    for (int i = 0; i < ENTRIES_MAX && stride > 0 && stride <= ENTRY_BYTES_MAX; i++, address += stride) {
        if (pages_read(source.pages, address, source.entry, stride) < stride)
            return;
        uint64_t name_address = member(&source, name_at, sizeof(uint64_t));
        if (!name_address)
            return;
        read_name(source.pages, name_address, name);
        if (field_at)
            read_name(source.pages, member(&source, field_at, sizeof(uint64_t)), field);
        snprintf(whole, sizeof whole, "%s%s%s", name, field_at ? "::" : "", field);

        uint64_t value = static_at ? member(&source, static_at, sizeof(uint64_t)) : 0;
        exports_add(ret, whole, (struct export){ value ?: member(&source, value_at, value_size), 1 });
    }
}

void java_tables_read(struct exports *ret, const struct exports *exports, int memory)
{
    AUTO_FREE struct pages *pages = NEW(struct pages);
    pages->memory = memory;
    read_table(ret, (struct source){ exports, pages, .table = "Struct" }, "EntryTypeNameOffset",
               "EntryOffsetOffset", 8);
    read_table(ret, (struct source){ exports, pages, .table = "Type" }, "EntryTypeNameOffset",
               "EntrySizeOffset", 8);
    read_table(ret, (struct source){ exports, pages, .table = "IntConstant" }, "EntryNameOffset",
               "EntryValueOffset", 4);
}
