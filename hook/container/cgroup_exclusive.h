/*
 * Telling whether a container has its cgroup to itself. If not, its numbers would be someone else's too.
 * Younger processes count as the container's, even if someone moved them in. So do those in cgroups past the
 * limits of cgroup_walk.
 */
#pragma once

#include "container/process.h"

/* Whether `other` cannot have come from the container whose first process is `first`, nor from an `exec`. */
bool process_predates(const struct task_stat *other, const struct task_stat *first);

/* 1 with a live process, in the cgroup or below, that is not the container's. 0 if there is none. */
int cgroup_exclusive_check(int cgroup_fd, const struct task_stat *first, bool is_gvisor,
                           struct task_stat *ret);
