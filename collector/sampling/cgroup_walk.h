/* A walk of a container's cgroups that goes a slice at a time, and holds no descriptor in between. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/kernel/cgroup.h"

/* A slice takes at least these, however late it is. */
#define CGROUPS_OF_A_SLICE 64

/* A zeroed struct is at the start. */
struct cgroup_walk {
    struct buffer paths; /* all that were found, each with a NUL */
    size_t count;
    size_t next; /* where the first that is not visited starts */
};

void cgroup_walk_reset(struct cgroup_walk *walk);

/*
 * Visits cgroups as cgroup_walk does, with the same limits, until about the deadline. The visitor's result
 * is not used. Gives true once all are visited.
 */
bool cgroup_walk_continue(struct cgroup_walk *walk, int top_fd, uint64_t deadline, cgroup_visitor *visit,
                          void *userdata);
