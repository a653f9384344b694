/* What /proc says of a process. -ESRCH means that it has ended. */
#pragma once

#include "lib/kernel/task.h"
#include "lib/protocol/protocol.h"

#include <stdbool.h>
#include <sys/types.h>

int process_read(pid_t pid, struct task_stat *ret);

/* Whether it is a fork of criu, which is to become the first process of a checkpoint. */
bool process_is_being_restored(const struct task_stat *process);

struct namespaces {
    struct namespace_pair {
        const char *kind;
        uint64_t inode;
    } pairs[PROTOCOL_NAMESPACES_MAX];
    size_t count;
    uint64_t device;
};

int process_read_namespaces(pid_t pid, struct namespaces *ret);
