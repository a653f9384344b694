/* The known numbers of several runs, combined by measure and by event name. A zeroed struct is empty. */
#pragma once

#include "lib/model/counts.h"

/* Runs may each ask for other events. Names past this many get no total. */
#define TOTALS_EVENTS_MAX 128

struct total {
    struct event *event;
    uint64_t value;
    uint64_t enabled;
    uint64_t running;
};

struct totals {
    struct measure_value measures[MEASURE_COUNT];
    bool lacks_events; /* some name got no total */
    size_t count;
    size_t capacity;
    struct total *items;
};

void totals_release(struct totals *totals);
void totals_add_counts(struct totals *totals, const struct counts *counts);
void totals_add(struct totals *totals, const struct totals *more);
