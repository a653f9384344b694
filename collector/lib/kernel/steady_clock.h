/*
 * The collector's clock for durations, ages and order. It starts as the wall clock, follows none of its
 * steps, and goes on across restarts.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What the next collector needs to go on with it. A zeroed struct is none. */
struct steady_anchor {
    uint64_t boot;         /* when the machine booted, on this clock */
    uint64_t boot_on_wall; /* the same moment, as the wall clock last had it */
    uint64_t latest_stamp;
};

/* Only the wall clock knows how long a machine was off, so after a boot it gives that time, or else 0. */
void steady_clock_start(const struct steady_anchor *saved, bool has_booted);

/* Any thread may call it. */
uint64_t steady_clock_now(void);

/* The same, for a time that is stored: the clock never goes back behind it. */
uint64_t steady_clock_stamp(void);

/* It changes only with a stamp or a step of the wall clock, so an idle collector has nothing to save. */
struct steady_anchor steady_clock_anchor(void);
