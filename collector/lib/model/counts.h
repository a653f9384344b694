/* The numbers of one run, summed over the CPUs. No event or sum ever goes down. */
#pragma once

#include "lib/model/event.h"
#include "lib/model/measure.h"

struct count {
    struct event *event;
    uint64_t value; /* `raw`, scaled up for the time in which the event had no counter */
    uint64_t raw;
    uint64_t enabled; /* nanoseconds in which the cgroup ran */
    uint64_t running; /* those of them in which the event counted */
    char *error;      /* why it cannot be counted, or NULL */
};

/* A zeroed struct has no events and no known measure. */
struct counts {
    struct measure_value measures[MEASURE_COUNT];
    size_t count;
    struct count *items;
};

void counts_init(struct counts *counts, const struct event_list *events);
struct counts counts_copy(const struct counts *counts);
void counts_release(struct counts *counts);

/* Leaves of each sum what came after `earlier`, which has the same events. */
void counts_subtract(struct counts *counts, const struct counts *earlier);

void counts_set_unknown(struct counts *counts, const char *reason);
bool counts_are_multiplexed(const struct counts *counts);

/* The first reason stands. */
void count_set_error(struct count *count, const char *reason);

/* NULL if the value is known. */
const char *count_unknown_reason(const struct count *count);

#define RATIO_DECIMALS 6

/* running / enabled in millionths, rounded down, so that only a whole count has a ratio of 1. */
uint64_t running_ratio(uint64_t running, uint64_t enabled);
