#include "lib/model/measure.h"

#include "lib/base/macros.h"
#include "lib/base/text.h"

#include <stddef.h>

const struct measure_spec measure_specs[MEASURE_COUNT] = {
    [MEASURE_CPU_TIME] = {
        .name = "cpu_seconds",
        .alias = "cpu-time",
        .stored_name = "cpu_time",
        .unit = UNIT_SECONDS,
        .combination = COMBINE_SUM,
        .container_series = { "ociperf_cpu_seconds_total", "The container's time on the CPUs." },
        .image_series = { "ociperf_image_cpu_seconds_total", "Time on the CPUs of all runs of the image." },
        .stat_text = "seconds of CPU time",
        .list_title = "CPU-TIME",
        .top_title = "CPUS",
        .top_key = "cpus",
    },
    [MEASURE_USER_TIME] = {
        .name = "user_seconds",
        .alias = "user-time",
        .unit = UNIT_SECONDS,
        .combination = COMBINE_SUM,
        .container_series = { "ociperf_cpu_user_seconds_total",
                              "The part of the container's CPU time in user mode." },
        .image_series = { "ociperf_image_cpu_user_seconds_total",
                          "CPU time in user mode of all runs of the image." },
        .stat_text = "seconds in user mode",
        .is_detail = true,
    },
    [MEASURE_SYSTEM_TIME] = {
        .name = "system_seconds",
        .alias = "system-time",
        .unit = UNIT_SECONDS,
        .combination = COMBINE_SUM,
        .container_series = { "ociperf_cpu_system_seconds_total",
                              "The part of the container's CPU time in the kernel." },
        .image_series = { "ociperf_image_cpu_system_seconds_total",
                          "CPU time in the kernel of all runs of the image." },
        .stat_text = "seconds in the kernel",
        .is_detail = true,
    },
    [MEASURE_ELAPSED] = {
        .name = "elapsed_seconds",
        .alias = "elapsed",
        .unit = UNIT_SECONDS,
        .combination = COMBINE_SUM,
    },
    [MEASURE_SETUP_TIME] = {
        .name = "setup_cpu_seconds",
        .unit = UNIT_SECONDS,
        .combination = COMBINE_SUM,
        .stat_text = "seconds of CPU time for the runtime's set-up",
        .is_detail = true,
    },
    [MEASURE_WAIT] = {
        .name = "cpu_wait_seconds",
        .alias = "cpu-wait",
        .unit = UNIT_SECONDS,
        .combination = COMBINE_SUM,
        .container_series = { "ociperf_cpu_wait_seconds_total",
                              "Time for which the container's threads were ready to run and had no CPU, without time throttled." },
        .image_series = { "ociperf_image_cpu_wait_seconds_total",
                          "Time for which the threads of all runs of the image waited for a CPU." },
        .stat_text = "seconds waiting for a CPU",
        .list_title = "WAIT",
        .top_title = "WAIT",
        .top_key = "wait",
    },
    [MEASURE_WAIT_MEDIAN] = {
        .name = "cpu_wait_median_seconds",
        .unit = UNIT_SECONDS,
        .combination = COMBINE_LATEST,
        .is_detail = true,
    },
    [MEASURE_WAIT_P99] = {
        .name = "cpu_wait_p99_seconds",
        .unit = UNIT_SECONDS,
        .combination = COMBINE_LATEST,
        .is_detail = true,
    },
    [MEASURE_WAIT_CAUSED] = {
        .name = "cpu_wait_caused_seconds",
        .unit = UNIT_SECONDS,
        .combination = COMBINE_SUM,
        .container_series = { "ociperf_cpu_wait_caused_seconds_total",
                              "Time for which other containers waited for a CPU that this one held." },
        .image_series = { "ociperf_image_cpu_wait_caused_seconds_total",
                          "Time for which other containers waited for a CPU that a run of the image held." },
        .stat_text = "seconds that other containers waited for it",
        .is_detail = true,
    },
    [MEASURE_THROTTLED] = {
        .name = "cpu_throttled_seconds",
        .alias = "throttled",
        .unit = UNIT_SECONDS,
        .combination = COMBINE_SUM,
        .container_series = { "ociperf_cpu_throttled_seconds_total",
                              "Time for which a CPU limit held the container back, summed over the CPUs." },
        .image_series = { "ociperf_image_cpu_throttled_seconds_total",
                          "Time for which a CPU limit held all runs of the image back." },
        .stat_text = "seconds throttled by a CPU limit",
        .list_title = "THROTTLED",
        .top_title = "THROTTLED",
        .top_key = "throttled",
    },
    [MEASURE_IO_WAIT] = {
        .name = "io_wait_seconds",
        .alias = "io-wait",
        .unit = UNIT_SECONDS,
        .combination = COMBINE_SUM,
        .container_series = { "ociperf_io_wait_seconds_total",
                              "Time in which some thread of the container was stalled on I/O." },
        .image_series = { "ociperf_image_io_wait_seconds_total",
                          "Time in which runs of the image were stalled on I/O." },
        .stat_text = "seconds stalled on I/O",
        .list_title = "IO-WAIT",
        .top_title = "IO-WAIT",
        .top_key = "io-wait",
    },
    [MEASURE_MEMORY_WAIT] = {
        .name = "memory_wait_seconds",
        .alias = "memory-wait",
        .unit = UNIT_SECONDS,
        .combination = COMBINE_SUM,
        .container_series = { "ociperf_memory_wait_seconds_total",
                              "Time in which some thread of the container was stalled on memory." },
        .image_series = { "ociperf_image_memory_wait_seconds_total",
                          "Time in which runs of the image were stalled on memory." },
        .stat_text = "seconds stalled on memory",
        .list_title = "MEM-WAIT",
        .top_title = "MEM-WAIT",
        .top_key = "mem-wait",
    },
    [MEASURE_READ_BYTES] = {
        .name = "read_bytes",
        .unit = UNIT_BYTES,
        .combination = COMBINE_SUM,
        .container_series = { "ociperf_read_bytes_total",
                              "Bytes that the container had read from storage." },
        .image_series = { "ociperf_image_read_bytes_total",
                          "Bytes that all runs of the image had read from storage." },
        .stat_text = "bytes read from storage",
        .list_title = "READ",
    },
    [MEASURE_WRITTEN_BYTES] = {
        .name = "written_bytes",
        .unit = UNIT_BYTES,
        .combination = COMBINE_SUM,
        .container_series = { "ociperf_written_bytes_total",
                              "Bytes that the container wrote for storage." },
        .image_series = { "ociperf_image_written_bytes_total",
                          "Bytes that all runs of the image wrote for storage." },
        .stat_text = "bytes written to storage",
        .list_title = "WRITTEN",
    },
    [MEASURE_PEAK_MEMORY] = {
        .name = "peak_memory_bytes",
        .alias = "peak-memory",
        .unit = UNIT_BYTES,
        .combination = COMBINE_MAXIMUM,
        .container_series = { "ociperf_peak_memory_bytes",
                              "The most memory that the container's cgroup has had, page cache included." },
        .image_series = { "ociperf_image_peak_memory_bytes",
                          "The most memory that a run of the image has had." },
        .stat_text = "bytes of memory at the peak",
        .list_title = "PEAK-MEM",
        .top_title = "PEAK-MEM",
        .top_key = "peak-mem",
    },
    [MEASURE_OOM_KILLS] = {
        .name = "oom_kills",
        .unit = UNIT_COUNT,
        .combination = COMBINE_SUM,
        .container_series = { "ociperf_oom_kills_total",
                              "Processes of the container that the kernel killed for lack of memory." },
        .image_series = { "ociperf_image_oom_kills_total",
                          "Processes of all runs of the image that the kernel killed for lack of memory." },
        .stat_text = "OOM kills",
        .list_title = "OOM-KILLS",
    },
    [MEASURE_CPU_LIMIT] = {
        .name = "cpu_limit_millicpus",
        .unit = UNIT_COUNT,
        .combination = COMBINE_LATEST,
        .is_limit = true,
    },
    [MEASURE_OUTER_CPU_LIMIT] = {
        .name = "outer_cpu_limit_millicpus",
        .unit = UNIT_COUNT,
        .combination = COMBINE_LATEST,
        .is_limit = true,
    },
    [MEASURE_MEMORY_LIMIT] = {
        .name = "memory_limit_bytes",
        .unit = UNIT_BYTES,
        .combination = COMBINE_LATEST,
        .is_limit = true,
    },
};

const char *const unknown_reason_texts[UNKNOWN_REASON_COUNT] = {
    [UNKNOWN_NOT_MEASURED] = "it was not measured for this run",
    [UNKNOWN_END_UNSEEN] = "the collector did not see it end",
    [UNKNOWN_NO_BPF] = "it takes BPF, which the collector could not use for this run",
    [UNKNOWN_NOT_IN_KERNEL] = "this kernel is built without the accounting that it takes",
    [UNKNOWN_NO_PRESSURE] = "this kernel keeps no pressure figures: boot it with psi=1",
    [UNKNOWN_CGROUP_V1] = "it takes cgroup v2",
    [UNKNOWN_NO_MEMORY_CONTROLLER] = "its cgroup has no memory controller",
    [UNKNOWN_NO_LIMIT] = "it has no such limit",
    [UNKNOWN_NO_WAITS] = "it never waited",
    [UNKNOWN_WAIT_GOES_ON] = "a long wait had not ended, so it is not counted yet",
    [UNKNOWN_NO_FIRST_PROCESS] = "a cgroup that was added has no runtime and no first process",
    [UNKNOWN_EXEC_UNSEEN] = "the start of its program was not seen, so all that was counted is the program's",
    [UNKNOWN_EXIT_UNSEEN] = "the end of its first process was not seen",
};

enum unknown_reason unknown_reason_of(const char *text)
{
    for (enum unknown_reason reason = 0; text && reason < UNKNOWN_REASON_COUNT; reason++)
        if (text_equal(text, unknown_reason_texts[reason]))
            return reason;
    return UNKNOWN_NOT_MEASURED;
}

const char *measure_reason_text(enum measure measure, enum unknown_reason reason)
{
    return measure == MEASURE_CPU_TIME && reason == UNKNOWN_NOT_MEASURED ? NULL
                                                                         : unknown_reason_texts[reason];
}

bool measure_find(const char *typed, enum measure *ret)
{
    for (*ret = 0; *ret < MEASURE_COUNT; ++*ret) {
        const struct measure_spec *spec = &measure_specs[*ret];
        size_t at = 0;
        while (typed[at] && (typed[at] == '-' ? '_' : typed[at]) == spec->name[at])
            at++;
        if ((!typed[at] && !spec->name[at]) || (spec->alias && text_equal(typed, spec->alias)))
            return true;
    }
    return false;
}

unsigned measure_decimals(enum measure measure)
{
    return measure_specs[measure].unit == UNIT_SECONDS ? 9 : 0;
}

void measures_combine(struct measure_value totals[MEASURE_COUNT],
                      const struct measure_value later[MEASURE_COUNT])
{
    for (enum measure i = 0; i < MEASURE_COUNT; i++) {
        enum measure_combination how = measure_specs[i].combination;
        if (later[i].is_known)
            totals[i] = measure_known(how == COMBINE_SUM       ? totals[i].value + later[i].value
                                      : how == COMBINE_MAXIMUM ? MAX(totals[i].value, later[i].value)
                                                               : later[i].value);
    }
}
