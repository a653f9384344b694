/* One cgroup, through a descriptor of its directory. Failures are negative errno values. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define CGROUP_WALK_DEPTH_MAX 32
#define CGROUP_WALK_COUNT_MAX 4096

/* 1 or 2. -ENOTDIR or -EMEDIUMTYPE if `fd` is not a directory of a cgroup file system. */
int cgroup_version(int fd);

/* The id that the kernel also puts in samples. It is not used again until the next boot. */
int cgroup_id(int fd, uint64_t *ret);

/* Whether the id is that of a hierarchy's real root, which holds the whole machine. */
static inline bool cgroup_id_is_root(uint64_t id)
{
    return id == 1;
}

bool cgroup_is_removed(int fd);

/* A result other than 0 stops the walk and is its result. `path` is "" for the top, else like "/a/b". */
typedef int cgroup_visitor(int fd, const char *path, void *userdata);

/* Visits the cgroup and those below it, parents first. -E2BIG if a limit left some out. */
int cgroup_walk(int fd, cgroup_visitor *visit, void *userdata);

typedef int cgroup_task_visitor(pid_t id, void *userdata);

/* Visits the processes, or the threads, of this cgroup alone. */
int cgroup_each_process(int fd, cgroup_task_visitor *visit, void *userdata);
int cgroup_each_thread(int fd, cgroup_task_visitor *visit, void *userdata);

/* 1 if the process is in the cgroup or below it. */
int cgroup_has_process(int fd, pid_t pid);

/* 1 if a task lives in the cgroup or below it, 0 if none does or the cgroup is removed. */
int cgroup_is_populated(int fd);

/* cgroup v2's usage_usec, in nanoseconds. */
int cgroup_cpu_time(int fd, uint64_t *ret);

/* cgroup v2's cgroup.events, which gives POLLPRI when it changes; reading it takes that back. */
int cgroup_events_open(int fd);
int cgroup_events_read_populated(int events_fd);
