#include "events/pmu.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/kernel/cpus.h"
#include "lib/text/parse.h"

#define SYSFS_FILE_MAX (4 * KIB)

static char *read_text(const char *folder, const char *name)
{
    AUTO_FREE char *path = must_format("%s/%s", folder, name);
    AUTO_BUFFER struct buffer text = { 0 };
    if (file_read_at(AT_FDCWD, path, SYSFS_FILE_MAX, &text) < 0)
        return NULL;
    return must_strdup(text.data ? text_trim(text.data) : "");
}

static bool add_cpus(struct pmu *pmu)
{
    AUTO_FREE char *text = read_text(pmu->path, "cpus");
    AUTO(perf_cpu_map) *cpus = text && *text ? perf_cpu_map__new(text) : NULL;
    for (size_t i = 0; cpus && i < cpus_count(cpus); i++)
        CPU_SET((size_t)cpus_at(cpus, i), &pmu->cpus);
    return text != NULL;
}

static enum pmu_role role_of(const struct pmu *pmu)
{
    static const char *const internal[] = { "software", "tracepoint", "breakpoint", "kprobe", "uprobe" };

    for (size_t i = 0; i < ARRAY_SIZE(internal); i++)
        if (text_equal(pmu->name, internal[i]))
            return PMU_INTERNAL;
    if (pmu->has_cpus || text_equal(pmu->name, "cpu"))
        return PMU_CORE;
    if (text_equal(pmu->name, "msr"))
        return PMU_KERNEL;
    AUTO_FREE char *mask = read_text(pmu->path, "cpumask");
    return mask ? PMU_UNCORE : PMU_OTHER;
}

void pmus_read(struct pmus *pmus, const char *folder)
{
    AUTO_NAME_LIST struct name_list names = { 0 };
    name_list_read(&names, folder, DT_UNKNOWN);
    *pmus = (struct pmus){ .items = NEW_ARRAY(struct pmu, names.count + 1) };

    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = must_format("%s/%s", folder, names.names[i]);
        AUTO_FREE char *text = read_text(path, "type");
        uint64_t type;
        struct error error;
        if (!text || parse_number(text, 0, UINT32_MAX, &type, &error) < 0)
            continue;
        struct pmu *pmu = &pmus->items[pmus->count++];
        *pmu = (struct pmu){ .name = MOVE(names.names[i]), .path = MOVE(path), .type = (uint32_t)type };
        pmu->has_cpus = add_cpus(pmu);
        pmu->role = role_of(pmu);
        if (pmu->role == PMU_CORE && pmus->core_count < CORE_KINDS_MAX)
            pmus->cores[pmus->core_count++] = pmu;
    }
}

static void release_files(struct pmu_files *files)
{
    name_list_release(&files->names);
    name_list_release(&files->texts);
}

void pmus_release(struct pmus *pmus)
{
    for (size_t i = 0; i < pmus->count; i++) {
        free(pmus->items[i].name);
        free(pmus->items[i].path);
        release_files(&pmus->items[i].formats);
        release_files(&pmus->items[i].aliases);
    }
    free(pmus->items);
    *pmus = (struct pmus){ 0 };
}

struct pmu *pmus_find(const struct pmus *pmus, const char *name)
{
    for (size_t i = 0; i < pmus->count; i++)
        if (strcasecmp(pmus->items[i].name, name) == 0)
            return &pmus->items[i];
    return NULL;
}

void pmus_refresh_cpus(struct pmus *pmus)
{
    for (size_t i = 0; i < pmus->core_count; i++)
        add_cpus(pmus->cores[i]);
}

/* Such as energy-pkg.unit, which describes the alias energy-pkg. */
static bool is_remark(const char *name)
{
    const char *end = strrchr(name, '.') ?: "";
    return text_equal(end, ".scale") || text_equal(end, ".unit") || text_equal(end, ".per-pkg") ||
           text_equal(end, ".snapshot");
}

static void read_files(const struct pmu *pmu, const char *name, struct pmu_files *files)
{
    AUTO_FREE char *folder = must_format("%s/%s", pmu->path, name);
    AUTO_NAME_LIST struct name_list names = { 0 };
    name_list_read(&names, folder, DT_UNKNOWN);
    for (size_t i = 0; i < names.count; i++) {
        char *text = is_remark(names.names[i]) ? NULL : read_text(folder, names.names[i]);
        if (text) {
            name_list_add(&files->names, MOVE(names.names[i]));
            name_list_add(&files->texts, text);
        }
    }
}

void pmu_describe(struct pmu *pmu)
{
    if (pmu->described)
        return;
    read_files(pmu, "format", &pmu->formats);
    read_files(pmu, "events", &pmu->aliases);
    pmu->described = true;
}

const char *pmu_files_find(const struct pmu_files *files, const char *name)
{
    for (size_t i = 0; i < files->names.count; i++)
        if (strcasecmp(files->names.names[i], name) == 0)
            return files->texts.names[i];
    return NULL;
}
