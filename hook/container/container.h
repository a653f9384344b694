/* What the kernel and the engine say of the container that a state describes. */
#pragma once

#include "container/command.h"
#include "container/process.h"
#include "engines/engine.h"

struct container {
    const char *id; /* the state's, or that of the sandbox that is counted in its place */
    int cgroup_fd;  /* -1 only with a problem */
    int pidfd;      /* or -1 */
    int root_fd;    /* or -1 */
    char *cgroup_path;
    struct namespaces namespaces;
    struct identity identity;
    struct container_command command;
    struct warnings warnings;
    char *problem;     /* why it cannot be counted, or NULL */
    bool awaits_exec;  /* its first process is still the runtime's */
    bool is_restored;  /* from a checkpoint, so it will not exec */
    bool is_sandboxed; /* the process and the cgroup are gVisor's */
    bool ended;        /* the problem is that its first process is gone */
};

void container_describe(const struct state *state, uint64_t deadline, struct container *ret);
void container_release(struct container *container);
#define AUTO_CONTAINER __attribute__((cleanup(container_release)))

/*
 * The length of the part of a process's cgroup path that is its container's cgroup: a container may move its
 * processes further down. `recorded` is the runtime's path, which may start with a mount point.
 */
size_t container_cgroup_length(const char *process_path, const char *recorded);
