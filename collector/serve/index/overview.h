/* The containers that ran in some time, with their CPU time over it. */
#pragma once

#include "lib/base/table.h"
#include "lib/text/warnings.h"
#include "serve/times.h"

#define CHART_STEPS 60
#define ENDED_RUNS_MAX 1000

/* Runs that share an owner and an id are one row, as they are one profile. */
struct overview_row {
    json_object *run; /* the latest */
    bool is_running;
    double started;
    uint64_t weights[CHART_STEPS], weight; /* in nanoseconds */
};

struct overview {
    struct times times; /* set these two, and zero the rest */
    const char *filter; /* a part of the name, the image or the id */

    struct overview_row **rows; /* the running ones first, and then the busiest and the latest */
    size_t count;
    struct warnings warnings;
    json_object *range; /* that item of the reply, or NULL */
    struct table by_key;
    size_t taken;
};

/* It fails only if the running containers cannot be listed. Whatever else is missing is a warning. */
int overview_fetch(struct overview *overview, const struct exchange *exchange, uint64_t now,
                   struct error *error);

void overview_release(struct overview *overview);
#define AUTO_OVERVIEW __attribute__((cleanup(overview_release)))
