/*
 * Whose a record of the host-wide events is. A sample names its cgroup. The other records name only a
 * process, which is a container's once it was sampled there, or was forked by one that is.
 */
#pragma once

#include "sampling/target.h"

/* Of those that are kept for a process that comes from elsewhere, as by `docker exec`. */
#define LATEST_RECORDS_MAX 2048

/* A zeroed struct is empty. */
struct routes {
    struct table by_path;   /* the targets */
    struct table by_cgroup; /* the same, also by the cgroups below theirs */
    struct table by_pid;
    struct table walking;                      /* the targets whose cgroups are still being looked for */
    struct record *latest[LATEST_RECORDS_MAX]; /* in a ring */
    size_t latest_count;
};

/* Where containers lie within each other, a cgroup is the innermost one's. */
void routes_add(struct routes *routes, struct target *target);
void routes_remove(struct routes *routes, struct target *target);
void routes_release(struct routes *routes);

/* NULL if the record is no container's. Before a process's first sample, its target is told of its exec. */
struct target *routes_follow(struct routes *routes, const struct record *record);

/* Goes on looking for the cgroups that no record has told of. */
void routes_walk(struct routes *routes, uint64_t deadline);

/* After records were lost. */
void routes_forget_processes(struct routes *routes);
