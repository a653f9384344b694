#include "events/vendor_events.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"

#include <ctype.h>
#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <string.h>

#define CORE_TABLES_MAX 8

#define FUNCTIONS(F)                                                                                         \
    F(initialize);                                                                                           \
    F(terminate);                                                                                            \
    F(strerror);                                                                                             \
    F(find_event);                                                                                           \
    F(get_pmu_info);                                                                                         \
    F(get_event_info);                                                                                       \
    F(get_event_next);                                                                                       \
    F(get_event_attr_info);                                                                                  \
    F(get_os_event_encoding)

static struct {
    bool tried;
    void *library;
#define DECLARE(name) typeof(pfm_##name) *(name) /* NOLINT(bugprone-macro-parentheses): a declaration */
    FUNCTIONS(DECLARE);
    pfm_pmu_info_t cores[CORE_TABLES_MAX];
    size_t core_count;
    struct name_list names; /* for suggestions */
} pfm;

void vendor_events_prepare(void)
{
    /* Its table of perf's own names would read the number of every tracepoint. */
    setenv("LIBPFM_DISABLED_PMUS", "perf", false);
}

static bool is_architectural(const pfm_pmu_info_t *table)
{
    return table->pmu == PFM_PMU_INTEL_X86_ARCH;
}

static void find_core_tables(bool architectural)
{
    /* A later library has more tables than the header's PFM_PMU_MAX. */
    for (unsigned id = 0; id < 4 * PFM_PMU_MAX && pfm.core_count < CORE_TABLES_MAX; id++) {
        pfm_pmu_info_t info = { .size = sizeof info };
        if (pfm.get_pmu_info((pfm_pmu_t)id, &info) == PFM_SUCCESS && info.is_present &&
            info.type == PFM_PMU_TYPE_CORE && is_architectural(&info) == architectural)
            pfm.cores[pfm.core_count++] = info;
    }
}

bool vendor_events_load(void)
{
    if (pfm.tried)
        return pfm.library != NULL;
    pfm.tried = true;

    void *library = dlopen("libpfm.so.4", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return false;
    bool whole = true;
#define FIND(name) whole &= (pfm.name = (typeof(pfm.name))dlsym(library, "pfm_" #name)) != NULL
    FUNCTIONS(FIND);
    if (!whole) {
        dlclose(library);
        return false;
    }
    pfm.library = library;
    if (pfm.initialize() == PFM_SUCCESS) {
        /* The architectural table has a lower number than the models', but libpfm4 itself asks it last. */
        find_core_tables(false);
        find_core_tables(true);
    }
    return true;
}

void vendor_events_unload(void)
{
    if (pfm.library) {
        pfm.terminate();
        dlclose(MOVE(pfm.library));
    }
    name_list_release(&pfm.names);
    pfm.core_count = 0;
    pfm.tried = false;
}

static int encode(const char *name, struct vendor_encoding *ret, struct error *error)
{
    struct perf_event_attr attr = { .size = sizeof attr };
    pfm_perf_encode_arg_t argument = { .attr = &attr, .size = sizeof argument };
    int r = pfm.get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &argument);
    if (r == PFM_ERR_NOTFOUND)
        return -ENOENT;
    if (r != PFM_SUCCESS)
        return FAIL(error, -EINVAL, "libpfm4 knows the event, but not in this form (%s)", pfm.strerror(r));
    if (attr.exclude_user || attr.exclude_kernel)
        return FAIL(error, -EINVAL, "write :u or :k at its end");
    *ret = (struct vendor_encoding){ attr.type, .config = { attr.config, attr.config1, attr.config2 } };
    return 0;
}

static bool is_uncore(const char *name)
{
    pfm_event_info_t event = { .size = sizeof event };
    pfm_pmu_info_t pmu = { .size = sizeof pmu };
    int index = pfm.find_event(name);
    return index >= 0 && pfm.get_event_info(index, PFM_OS_NONE, &event) == PFM_SUCCESS &&
           pfm.get_pmu_info(event.pmu, &pmu) == PFM_SUCCESS && pmu.type == PFM_PMU_TYPE_UNCORE;
}

int vendor_event_encode(const char *name, struct vendor_encoding *encodings, size_t capacity,
                        struct error *error)
{
    if (!vendor_events_load())
        return -ENOENT;

    const char *separator = strstr(name, "::");
    size_t count = 0;
    int failure = -ENOENT;
    for (size_t i = 0; i < pfm.core_count && count < capacity; i++) {
        AUTO_FREE char *full = must_format("%s::%s", pfm.cores[i].name, separator ? separator + 2 : name);
        if (separator && strcasecmp(full, name) != 0)
            continue;
        int r = encode(full, &encodings[count], error);
        if (r == 0)
            encodings[count++].is_architectural = is_architectural(&pfm.cores[i]);
        else if (r != -ENOENT)
            failure = r;
    }
    if (count > 0)
        return (int)count;
    return failure == -ENOENT && is_uncore(name) ? -EXDEV : failure;
}

static void add_lower_case(struct name_list *list, char *name)
{
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    name_list_add(list, name);
}

static void add_names(int index, struct name_list *list)
{
    pfm_event_info_t event = { .size = sizeof event };
    size_t before = list->count;
    if (pfm.get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = { .size = sizeof mask };
        if (pfm.get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
            mask.type == PFM_ATTR_UMASK)
            add_lower_case(list, must_format("%s.%s", event.name, mask.name));
    }
    if (list->count == before)
        add_lower_case(list, must_strdup(event.name));
}

bool vendor_events_next(struct vendor_cursor *cursor, struct name_list *list)
{
    for (; vendor_events_load() && cursor->pmu < pfm.core_count; cursor->pmu++) {
        cursor->event =
            cursor->started ? pfm.get_event_next(cursor->event) : pfm.cores[cursor->pmu].first_event;
        cursor->started = cursor->event >= 0;
        if (cursor->started) {
            add_names(cursor->event, list);
            return true;
        }
    }
    return false;
}

void vendor_events_consider(struct near_matches *nearest)
{
    if (pfm.names.count == 0)
        for (struct vendor_cursor cursor = { 0 }; vendor_events_next(&cursor, &pfm.names);)
            continue;
    name_list_consider(&pfm.names, nearest);
}
