/*
 * How fast recordings sample. A run opens with a burst, so that a job of 30 ms has a profile too, and all
 * slow down while the collector falls behind. Each sample carries its period, so the weights stay true.
 */
#pragma once

#include "lib/base/macros.h"
#include "lib/samples/sampling_rate.h"

#include <stdbool.h>
#include <stdint.h>

/* Of one recording. Set the first two, and zero the rest. */
struct pace {
    uint64_t steady_frequency;
    uint64_t stack_size;
    uint64_t burst_frequency; /* 0 if it has no burst */
    uint64_t share;           /* the highest frequency during its burst, if others were young with it; or 0 */
    uint64_t samples;
    uint64_t last_active;
    struct sampling_rate rate; /* at which it samples now */
    TAILQ_ENTRY(pace) link;
};

struct pacer {
    TAILQ_HEAD(, pace) all;
    uint64_t ceiling; /* 0 while nothing is slowed */
    uint64_t changed;
    uint64_t last_pressure;
};

void pacer_init(struct pacer *pacer);

/*
 * Sets its first rate, and may change what is due to others. `burst_limit` is the highest frequency that its
 * burst may have, or 0 for no burst.
 */
void pacer_add(struct pacer *pacer, struct pace *pace, uint64_t burst_limit);
void pacer_remove(struct pacer *pacer, struct pace *pace);

/* Samples that were taken at that time were lost, or nearly so. */
void pacer_note_pressure(struct pacer *pacer, uint64_t sampled);

/* Counts samples that were taken at that time. */
void pacer_count(struct pacer *pacer, struct pace *pace, uint64_t samples, uint64_t sampled);

/* Sets the rate to what is due. Gives true if that has changed it. */
bool pacer_update(const struct pacer *pacer, struct pace *pace);
