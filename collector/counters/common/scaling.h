/*
 * Estimating what an event would have counted while others had its counter. Each CPU's change over each
 * interval is scaled by itself and then added, so a total never goes down, as it could if whole totals were
 * scaled.
 */
#pragma once

#include "lib/model/counts.h"

/* One group's times on one CPU. It starts zeroed. */
struct group_clock {
    uint64_t enabled;
    uint64_t running;
    uint64_t carried; /* enabled time of intervals in which the group did not run */
};

struct interval {
    uint64_t enabled;
    uint64_t running;
    uint64_t covered; /* the time that the interval's counts stand for */
};

/* Takes the kernel's new totals. */
struct interval group_clock_advance(struct group_clock *clock, uint64_t enabled, uint64_t running);

void count_add_interval(struct count *count, uint64_t change, const struct interval *interval);

/* Covers time that no later interval will, at the rate of the whole run. */
void count_add_carried(struct count *count, uint64_t carried);

/* Takes out what one counter has added, as if it had not been scaled. */
void count_take_back(struct count *count, uint64_t value, const struct group_clock *clock);

/* Adds, as one interval, what `later`'s events have more. It has the same events. */
void counts_catch_up(struct counts *counts, const struct counts *later);
