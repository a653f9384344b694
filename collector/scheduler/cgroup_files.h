/* A run's numbers from its cgroup's own files: for a kernel without BPF, and for its limits. */
#pragma once

#include "lib/model/run.h"

/* Sets what the files tell, as the cgroup's whole totals, and gives the others their reason. False if it is
 * gone. */
bool cgroup_files_read(int cgroup_fd, struct measure_value *ret);

/* Just the peak memory and the OOM kills. */
void cgroup_files_read_memory(int cgroup_fd, struct measure_value *ret);

/* The lowest limits of the cgroup and of those above it. They stay as they are if it is gone. */
void cgroup_files_read_limits(int cgroup_fd, struct measure_value *measures);

/* The time in which some thread waited or was stalled. Unlike the scheduler's sums, it has what goes on now.
 */
void cgroup_files_read_pressure(int cgroup_fd, struct measure_value *ret);
