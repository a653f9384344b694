#include "scheduler/cgroup_files.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/kernel/cgroup.h"

/* io.stat has a line for each device. */
#define FILE_SIZE_MAX (256 * KIB)

/* A pod's limit, or a slice's, is never further up. */
#define LIMIT_LEVELS_MAX 6

struct source {
    enum measure measure;
    enum unknown_reason if_missing;
    const char *file; /* the rows of one file follow each other */
    const char *key;  /* what its number follows */
    uint64_t factor;
};

static const struct source memory_sources[] = {
    { MEASURE_OOM_KILLS, UNKNOWN_NO_MEMORY_CONTROLLER, "memory.events", "\noom_kill ", 1 },
    { MEASURE_PEAK_MEMORY, UNKNOWN_NO_MEMORY_CONTROLLER, "memory.peak", "\n", 1 },
};

/* A later row wins: cpu.stat.local, from Linux 6.6, has the limits above the cgroup too. */
static const struct source other_sources[] = {
    { MEASURE_CPU_TIME, UNKNOWN_NOT_MEASURED, "cpu.stat", "\nusage_usec ", MICROSECOND },
    { MEASURE_USER_TIME, UNKNOWN_NO_BPF, "cpu.stat", "\nuser_usec ", MICROSECOND },
    { MEASURE_SYSTEM_TIME, UNKNOWN_NO_BPF, "cpu.stat", "\nsystem_usec ", MICROSECOND },
    { MEASURE_THROTTLED, UNKNOWN_NO_BPF, "cpu.stat", "\nthrottled_usec ", MICROSECOND },
    { MEASURE_THROTTLED, UNKNOWN_NO_BPF, "cpu.stat.local", "\nthrottled_usec ", MICROSECOND },
    { MEASURE_IO_WAIT, UNKNOWN_NO_PRESSURE, "io.pressure", " total=", MICROSECOND },
    { MEASURE_MEMORY_WAIT, UNKNOWN_NO_PRESSURE, "memory.pressure", " total=", MICROSECOND },
    { MEASURE_READ_BYTES, UNKNOWN_NO_BPF, "io.stat", " rbytes=", 1 },
    { MEASURE_WRITTEN_BYTES, UNKNOWN_NO_BPF, "io.stat", " wbytes=", 1 },
};

static const struct source pressure_sources[] = {
    { MEASURE_WAIT, UNKNOWN_NO_PRESSURE, "cpu.pressure", " total=", MICROSECOND },
    { MEASURE_IO_WAIT, UNKNOWN_NO_PRESSURE, "io.pressure", " total=", MICROSECOND },
    { MEASURE_MEMORY_WAIT, UNKNOWN_NO_PRESSURE, "memory.pressure", " total=", MICROSECOND },
};

static void read_sources(int cgroup_fd, const struct source *sources, size_t count, struct measure_value *ret)
{
    AUTO_BUFFER struct buffer text = { 0 };
    bool is_v1 = cgroup_version(cgroup_fd) == 1;
    int r = 0;
    for (const struct source *source = sources; source < sources + count; source++) {
        if (source == sources || strcmp(source->file, source[-1].file) != 0) {
            buffer_release(&text);
            buffer_add_char(&text, '\n');
            r = is_v1 ? -ENOENT : file_read_at(cgroup_fd, source->file, FILE_SIZE_MAX, &text);
        }
        bool is_per_device = strcmp(source->file, "io.stat") == 0;
        const char *at = strstr(text.data, source->key);
        uint64_t sum = 0;
        if (r == 0 && (at || is_per_device)) {
            for (; at; at = is_per_device ? strstr(at + 1, source->key) : NULL)
                sum += strtoull(at + strlen(source->key), NULL, 10);
            ret[source->measure] = measure_known(sum * source->factor);
        } else if (!ret[source->measure].is_known) {
            ret[source->measure] =
                measure_unknown(is_v1 && source->if_missing ? UNKNOWN_CGROUP_V1 : source->if_missing);
        }
    }
}

void cgroup_files_read_memory(int cgroup_fd, struct measure_value *ret)
{
    read_sources(cgroup_fd, memory_sources, ARRAY_SIZE(memory_sources), ret);
    if (ret[MEASURE_OOM_KILLS].is_known && !ret[MEASURE_PEAK_MEMORY].is_known)
        ret[MEASURE_PEAK_MEMORY].reason = UNKNOWN_NO_BPF; /* the file is from Linux 5.19 */
}

void cgroup_files_read_pressure(int cgroup_fd, struct measure_value *ret)
{
    read_sources(cgroup_fd, pressure_sources, ARRAY_SIZE(pressure_sources), ret);
}

bool cgroup_files_read(int cgroup_fd, struct measure_value *ret)
{
    memset(ret, 0, MEASURE_COUNT * sizeof *ret);
    cgroup_files_read_memory(cgroup_fd, ret);
    read_sources(cgroup_fd, other_sources, ARRAY_SIZE(other_sources), ret);
    return !cgroup_is_removed(cgroup_fd);
}

/* "max", or a number that may be followed by its period. UINT64_MAX if there is no limit. */
static uint64_t read_limit(int cgroup_fd, const char *up, const char *file, uint64_t per_period)
{
    AUTO_FREE char *path = must_format("%s%s", up, file);
    AUTO_BUFFER struct buffer text = { 0 };
    char *end;
    file_read_at(cgroup_fd, path, KIB, &text);
    uint64_t limit = strtoull(buffer_text(&text), &end, 10), period = strtoull(end, NULL, 10);
    return end == buffer_text(&text) ? UINT64_MAX : period ? limit * per_period / period : limit;
}

static struct measure_value limit_measure(uint64_t limit)
{
    return limit == UINT64_MAX ? measure_unknown(UNKNOWN_NO_LIMIT) : measure_known(limit);
}

void cgroup_files_read_limits(int cgroup_fd, struct measure_value *measures)
{
    if (cgroup_version(cgroup_fd) == 1) {
        measures[MEASURE_CPU_LIMIT] = measures[MEASURE_OUTER_CPU_LIMIT] = measures[MEASURE_MEMORY_LIMIT] =
            measure_unknown(UNKNOWN_CGROUP_V1);
        return;
    }
    uint64_t own_cpu = read_limit(cgroup_fd, "", "cpu.max", 1000), outer_cpu = UINT64_MAX,
             memory = UINT64_MAX;
    AUTO_BUFFER struct buffer up = { 0 };

    /* The root has no such files, and is the only cgroup without cgroup.type. */
    for (int level = 0; level <= LIMIT_LEVELS_MAX; level++) {
        AUTO_FREE char *type = must_format("%scgroup.type", buffer_text(&up));
        if (faccessat(cgroup_fd, type, F_OK, 0) < 0)
            break;
        uint64_t cpu = level > 0 ? read_limit(cgroup_fd, up.data, "cpu.max", 1000) : UINT64_MAX;
        uint64_t most = read_limit(cgroup_fd, buffer_text(&up), "memory.max", 0);
        uint64_t high = read_limit(cgroup_fd, buffer_text(&up), "memory.high", 0);
        outer_cpu = MIN(outer_cpu, cpu);
        memory = MIN(memory, MIN(most, high));
        buffer_add_text(&up, "../");
    }
    if (up.length == 0 || cgroup_is_removed(cgroup_fd))
        return;
    measures[MEASURE_CPU_LIMIT] = limit_measure(own_cpu);
    measures[MEASURE_OUTER_CPU_LIMIT] = limit_measure(outer_cpu);
    measures[MEASURE_MEMORY_LIMIT] = limit_measure(memory);
}
