/* perf_event_open, which libperf cannot call with PERF_FLAG_PID_CGROUP or PERF_FLAG_FD_CLOEXEC. */
#pragma once

#include "lib/base/error.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/* Each gives a descriptor or a negative errno value. `leader_fd` is -1 for a new group. */
int perf_event_open_cgroup(const struct perf_event_attr *attr, int cgroup_fd, int cpu, int leader_fd);
int perf_event_open_cpu(const struct perf_event_attr *attr, int cpu, int leader_fd);
int perf_event_open_self(const struct perf_event_attr *attr);
int perf_event_open_self_in_group(const struct perf_event_attr *attr, int leader_fd);

/* The kernel's number for the event. Fails for any other kind of descriptor. */
int perf_event_read_id(int fd, uint64_t *ret);

/* What newer kernels can do. */
struct perf_event_features {
    bool counts_losses; /* Linux 6.0 */
};

struct perf_event_features perf_event_features(void);

/* kernel.perf_event_max_sample_rate, as it is now. */
uint64_t perf_event_max_sample_rate(void);

/* Words the failure to open an event that every kernel has, and gives `code`. */
int perf_event_explain(int code, struct error *error);
