/* Sharing out the time until a deadline on the monotonic clock. */
#pragma once

#include "lib/base/clock.h"

#include <stdbool.h>

/* For a step that must leave time for those after it. */
static inline uint64_t deadline_halfway(uint64_t deadline)
{
    uint64_t now = clock_monotonic();
    return deadline > now ? now + (deadline - now) / 2 : deadline;
}

/*
 * Calls `work` on a thread, and gives false if it has not returned by the deadline: no signal handler runs
 * while a read waits for a dead network or FUSE file system. After false, `data` is the thread's for good.
 */
bool deadline_call(void *(*work)(void *data), void *data, uint64_t deadline);
