/* Why a run was slow, from its run object alone. docs/reference/why.md states the rule. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/text/json_input.h"

/* The texts hold names as containers gave them. */
struct diagnosis {
    const char *verdict; /* NULL if the figures support none: the summary then says why */
    struct buffer summary;
    struct buffer next_step;
};

struct diagnosis diagnose(json_object *run);
void diagnosis_release(struct diagnosis *diagnosis);
#define AUTO_DIAGNOSIS __attribute__((cleanup(diagnosis_release)))

struct ipc_trend {
    double now;     /* 0 if it is unknown */
    double earlier; /* the median */
    size_t earlier_runs;
    bool has_fallen;
};

/* Of the array `others`, which may be NULL, only whole runs of its command that started before it count. */
struct ipc_trend ipc_trend_of(json_object *run, json_object *others);
