/* What one opener may reach, and for whom. */
#pragma once

#include "lib/sandbox/syscall_filter.h"

#include <stdbool.h>

struct opener_scope {
    int channel;   /* lib/protocol/opener_protocol.h */
    int cgroup_fd; /* processes outside it are refused */
    int root_fd;   /* -1 to take the root of one of its processes */
    uid_t owner;
    enum filter_mode filter;
    bool opens_memory;
};
