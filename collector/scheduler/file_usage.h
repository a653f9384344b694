/* A run's measures where it has no account: from its cgroup's files, as far as they go. */
#pragma once

#include "lib/model/run.h"

struct file_usage;

/* `perf_time` is the time for which the run's events have been enabled. Free it with free. */
struct file_usage *file_usage_begin(struct run *run, int cgroup_fd, uint64_t perf_time);
void file_usage_read(struct file_usage *usage, struct run *run, int cgroup_fd, uint64_t perf_time);
