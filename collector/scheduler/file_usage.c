#include "scheduler/file_usage.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "scheduler/cgroup_files.h"

#define ESTIMATE_WORTH_A_WARNING (500 * MICROSECOND)

struct file_usage {
    uint64_t perf_time;
    struct measure_value last[MEASURE_COUNT];
};

struct file_usage *file_usage_begin(struct run *run, int cgroup_fd, uint64_t perf_time)
{
    struct file_usage *usage = NEW(struct file_usage);
    struct measure_value *measures = run->counts.measures;
    bool is_new = measures[MEASURE_CPU_TIME].value == 0;
    usage->perf_time = perf_time;
    cgroup_files_read(cgroup_fd, usage->last);

    measures[MEASURE_CPU_TIME].is_known = true;
    for (enum measure i = 0; i < MEASURE_COUNT; i++) {
        if (measures[i].is_known || i == MEASURE_ELAPSED)
            continue;
        if (usage->last[i].is_known)
            measures[i].is_known = is_new;
        else
            measures[i] = measure_unknown(usage->last[i].reason ?: UNKNOWN_NO_BPF);
    }
    cgroup_files_read_limits(cgroup_fd, measures);
    /* Before Linux 6.6 the cgroup's files lack the throttling by a limit above it. */
    if (is_new && measures[MEASURE_OUTER_CPU_LIMIT].is_known &&
        faccessat(cgroup_fd, "cpu.stat.local", F_OK, 0) < 0)
        measures[MEASURE_THROTTLED] = measure_unknown(UNKNOWN_NO_BPF);
    run->exit.reason = run->origin == ORIGIN_ADD ? UNKNOWN_NO_FIRST_PROCESS : UNKNOWN_NO_BPF;
    return usage;
}

void file_usage_read(struct file_usage *usage, struct run *run, int cgroup_fd, uint64_t perf_time)
{
    struct measure_value now[MEASURE_COUNT], *measures = run->counts.measures;
    uint64_t perf_change = perf_time - usage->perf_time;
    usage->perf_time = perf_time;
    bool is_there = cgroup_files_read(cgroup_fd, now);

    for (enum measure i = 0; i < MEASURE_COUNT; i++) {
        if (!now[i].is_known || !usage->last[i].is_known || !measures[i].is_known)
            continue;
        if (measure_specs[i].combination == COMBINE_SUM)
            measures[i].value += now[i].value - MIN(now[i].value, usage->last[i].value);
        else
            measures[i].value = MAX(measures[i].value, now[i].value);
        usage->last[i] = now[i];
    }
    if (now[MEASURE_CPU_TIME].is_known)
        return;

    measures[MEASURE_CPU_TIME].value += perf_change;
    usage->last[MEASURE_CPU_TIME].value += perf_change;
    if (perf_change > ESTIMATE_WORTH_A_WARNING)
        warnings_add(&run->warnings,
                     "without BPF, some of its CPU time is by perf's clock, which has stolen time in "
                     "it and lacks part of each switch");
    if (perf_change > ESTIMATE_WORTH_A_WARNING && !is_there && usage->last[MEASURE_CPU_TIME].is_known)
        warnings_add(&run->warnings,
                     "its cgroup was removed before the last read, so without BPF its user and system "
                     "time, throttling, stalls, bytes, peak memory and OOM kills are lower bounds");
}
