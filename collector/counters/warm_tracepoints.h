/*
 * Closing the last event of a tracepoint waits for an RCU period. So a disabled copy outlives the others, and
 * a thread closes it. It does not stay for good: while any event is open the tracepoint slows the whole host.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/kernel/descriptors.h"
#include "lib/model/counts.h"

#define WARM_TRACEPOINTS_MAX 64

enum tracepoint_use {
    USE_COUNTING = 1, /* since the last sweep */
    USE_SAMPLING = 2
};

/* Starts zeroed but for `budget`. */
struct warm_tracepoints {
    struct descriptor_budget *budget;
    uint64_t swept;
    size_t count;
    struct warm_tracepoint {
        uint64_t id;
        int fd;
        unsigned uses;
    } items[WARM_TRACEPOINTS_MAX];
};

/* Opens a copy if there is none, and marks it as used. It does nothing for other events. */
int warm_tracepoints_keep(struct warm_tracepoints *warm, const struct event *event, enum tracepoint_use use,
                          struct error *error);

bool warm_tracepoints_need_sweep(const struct warm_tracepoints *warm);

/* Before a sweep, for each running run. */
void warm_tracepoints_mark(struct warm_tracepoints *warm, const struct counts *counts);

/* Lets go of those that were not marked since the last sweep. A mark for sampling lasts while anyone samples.
 */
void warm_tracepoints_sweep(struct warm_tracepoints *warm, bool anyone_samples);
void warm_tracepoints_release(struct warm_tracepoints *warm);
