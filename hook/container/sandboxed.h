/* Runtimes that give a hook the pid of a sandbox, since the container's processes are not the host's. */
#pragma once

#include "common/state.h"

enum sandbox_kind {
    SANDBOX_NONE,
    SANDBOX_GVISOR,
    SANDBOX_KATA
};

enum sandbox_kind sandboxed_kind(const struct state *state);

/* gVisor's file server, which starts in the sandbox's cgroup before the sandbox. */
bool sandboxed_is_gofer(pid_t pid);
