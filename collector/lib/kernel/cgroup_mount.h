/*
 * Finding cgroups in the hierarchy that carries perf_event: the v1 one of that name where there is one, else
 * v2. A cgroup's path is what follows the hierarchy's root, as in /proc/PID/cgroup. Descriptors are opened
 * for reading, as perf_event_open needs.
 */
#pragma once

#include "lib/base/error.h"

#include <sys/types.h>

/* Gives a descriptor of the process's cgroup, and its path to free. */
int cgroup_open_of_process(pid_t pid, char **ret_path, struct error *error);

/* Gives a descriptor of the cgroup that has this path. */
int cgroup_open_path(const char *path, struct error *error);

/* The same for what a person typed: a directory of a mounted hierarchy, else a cgroup's path. */
int cgroup_open_typed(const char *typed, char **ret_path, struct error *error);

/*
 * A pod can have the host's pids, but only a privileged one gets the host's cgroup namespace, outside which
 * other containers' cgroups have no path. Call it before any thread is started.
 */
int cgroup_join_namespace_of_init(void);
