#include "worker/symbolizer/debug_info.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "worker/symbolizer/line_table.h"
#include "worker/symbolizer/ranges.h"
#include "worker/symbolizer/source_frames.h"

#include <dwarf.h>

#define ORIGINS_MAX 8

/* A unit that an address lay in. */
struct read_unit {
    struct unit *unit; /* with the functions: the split one if there is one; NULL if that is missing */
    struct units split;
    struct spans functions; /* the offsets of their entries */
    struct line_table lines;
};

struct debug_info {
    struct debug_info_sources sources;
    struct units own, shared;
    struct spans unit_spans; /* places in `own` */
    struct table read_units; /* by the same */
};

struct debug_info *debug_info_new(const struct debug_info_sources *sources)
{
    struct debug_info *info = NEW(struct debug_info);
    info->sources = *sources;
    info->shared.sections = sources->shared;
    info->own = (struct units){ .sections = sources->own, .shared = &info->shared };
    units_read(&info->shared);
    units_read(&info->own);

    /* .debug_aranges would say the same, but clang writes none. */
    struct entry root;
    for (size_t i = 0; i < info->own.count && info->unit_spans.count < SPANS_MAX; i++)
        if (unit_read_root(&info->own.items[i], &root))
            ranges_add(&info->own.items[i], &root, i, &info->unit_spans);
    spans_sort(&info->unit_spans);
    return info;
}

static void read_unit_free(void *value)
{
    struct read_unit *read = value;
    units_release(&read->split);
    line_table_release(&read->lines);
    free(read->functions.items);
    free(read);
}

void debug_info_free(struct debug_info *info)
{
    table_release(&info->read_units, read_unit_free);
    units_release(&info->own);
    units_release(&info->shared);
    free(info->unit_spans.items);
    free(info);
}

/* Addresses stay with the skeleton, and in DWARF 4 ranges too. */
static struct unit *read_split_file(const struct sections *file, const struct unit *skeleton,
                                    const struct entry *root, struct units *ret)
{
    *ret = (struct units){ .sections = *file };
    ret->sections.of[SECTION_ADDR] = skeleton->file->sections.of[SECTION_ADDR];
    ret->sections.of[SECTION_RANGES] = skeleton->file->sections.of[SECTION_RANGES];
    if (file->of[SECTION_CU_INDEX].left > 0 && !sections_narrow(&ret->sections, skeleton->split_id))
        return NULL;

    units_read(ret);
    for (size_t i = 0; i < ret->count; i++) {
        struct unit *unit = &ret->items[i];
        if (unit->split_id == skeleton->split_id) {
            unit->base_address = skeleton->base_address;
            unit->addresses_base = skeleton->addresses_base;
            unit->ranges_base = entry_number(root, ATTRIBUTE_SPLIT_RANGES_BASE);
            return unit;
        }
    }
    units_release(ret);
    *ret = (struct units){ 0 };
    return NULL;
}

static struct unit *find_split_unit(const struct debug_info_sources *sources, const struct unit *skeleton,
                                    const struct entry *root, struct units *ret)
{
    const char *name = entry_string(skeleton, root, ATTRIBUTE_SPLIT_NAME);
    const char *folder = name[0] == '/' ? "" : entry_string(skeleton, root, ATTRIBUTE_FOLDER);
    int own_folder = (int)(strlen(sources->path) - strlen(basename(sources->path)));
    char *paths[] = { must_format("%s.dwp", sources->path), must_format("%.4096s/%.4096s", folder, name),
                      must_format("%.*s%.4096s", own_folder, sources->path, basename(name)) };

    struct unit *unit = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        const struct sections *file = unit ? NULL : sources->find_split(paths[i], sources->userdata);
        if (file)
            unit = read_split_file(file, skeleton, root, ret);
        free(paths[i]);
    }
    return unit;
}

static struct read_unit *read_unit(const struct debug_info *info, struct unit *unit)
{
    struct read_unit *read = NEW(struct read_unit);
    struct entry entry;
    if (!unit_read_root(unit, &entry))
        return read;
    line_table_read(&read->lines, unit, &entry);
    if (entry.forms[ATTRIBUTE_SPLIT_NAME])
        unit = find_split_unit(&info->sources, unit, &entry, &read->split);

    for (uint64_t offset = unit ? unit->root : 0; unit && unit_read_entry(unit, &offset, &entry);)
        if (entry.tag == DW_TAG_subprogram)
            ranges_add(unit, &entry, entry.offset, &read->functions);
    spans_sort(&read->functions);
    read->unit = unit;
    return read;
}

/* Gives the function, and then each inlined call within the last that has the address. */
static size_t find_calls(const struct read_unit *read, uint64_t address, struct entry ret[SOURCE_FRAMES_MAX])
{
    uint64_t offset;
    if (!spans_find(&read->functions, address, &offset) || !unit_read_entry(read->unit, &offset, &ret[0]))
        return 0;

    size_t count = 1;
    uint64_t depth = ret[0].has_children; /* below the last call */
    uint64_t elsewhere = UINT64_MAX;      /* deeper entries are within a call that lacks the address */
    for (struct entry entry;
         depth > 0 && count < SOURCE_FRAMES_MAX && unit_read_entry(read->unit, &offset, &entry);) {
        if (depth <= elsewhere && entry.tag == DW_TAG_inlined_subroutine &&
            ranges_cover(read->unit, &entry, address)) {
            ret[count++] = entry;
            depth = 0;
            elsewhere = UINT64_MAX;
        } else if (depth <= elsewhere) {
            elsewhere =
                entry.tag == DW_TAG_inlined_subroutine || entry.tag == DW_TAG_subprogram ? depth : UINT64_MAX;
        }
        depth = entry.tag == 0 ? depth - 1 : depth + entry.has_children;
    }
    return count;
}

/* A mangled name has the namespace too. Any other linkage name is an alias, such as __GI_memcpy. */
static const char *name_of(struct unit *unit, struct entry entry)
{
    const char *name = "";
    for (int i = 0; i < ORIGINS_MAX && unit; i++) {
        const char *linkage_name = entry_string(unit, &entry, ATTRIBUTE_LINKAGE_NAME);
        if (text_after(linkage_name, "_Z") || text_after(linkage_name, "_R"))
            return linkage_name;
        name = *name ? name : entry_string(unit, &entry, ATTRIBUTE_NAME);
        const struct entry completing = entry;
        unit = unit_read_origin(unit, &completing, &entry);
    }
    return name;
}

bool debug_info_find(struct debug_info *info, uint64_t address, struct buffer *frames)
{
    uint64_t place;
    if (!spans_find(&info->unit_spans, address, &place))
        return true;
    struct read_unit *read = table_get_number(&info->read_units, place);
    if (!read) {
        read = read_unit(info, &info->own.items[place]);
        table_put_number(&info->read_units, place, read);
    }
    /* Its lines would be those of functions that cannot be named. */
    if (!read->unit)
        return false;

    struct entry calls[SOURCE_FRAMES_MAX];
    size_t count = find_calls(read, address, calls);
    uint64_t file = UINT64_MAX, line = 0;
    if (count < SOURCE_FRAMES_MAX)
        line_table_find(&read->lines, address, &file, &line);
    if (count == 0) /* assembly has lines, and often no entries */
        calls[count++] = (struct entry){ 0 };

    while (count-- > 0) {
        AUTO_FREE char *source = line_table_path(&read->lines, file);
        const char *name =
            count == SOURCE_FRAMES_MAX - 1 ? SOURCE_FRAMES_MISSING : name_of(read->unit, calls[count]);
        source_frames_add(frames, (struct source_frame){ name, source, (uint32_t)line });
        file =
            calls[count].forms[ATTRIBUTE_CALL_FILE] ? calls[count].values[ATTRIBUTE_CALL_FILE] : UINT64_MAX;
        line = entry_number(&calls[count], ATTRIBUTE_CALL_LINE);
    }
    return true;
}
