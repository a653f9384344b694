/* Which slices a query means, and what is missing from its time. */
#pragma once

#include "lib/model/snapshot.h"
#include "storage/slices/slice_file.h"

/* The latest are kept. */
#define FOUND_SLICES_MAX 1000000
#define GAPS_MAX 64
#define STEPS_MAX 120

struct slice_query {
    struct caller caller;
    struct container *container;      /* or NULL; it stands for all runs of its owner with its id */
    bool by_name;                     /* or with its name */
    char *image;                      /* or NULL */
    unsigned kinds;                   /* a bit for each */
    uint64_t from, until;             /* on the wall clock; the first may be 0 */
    uint64_t lived_from, lived_until; /* of the container's run */
    size_t limit;                     /* of the runs, or 0 */
    bool follows;                     /* instead of a time, it asks for what was stored after `cursor` */
    uint64_t cursor;
    size_t steps;          /* if not 0, it asks for no stacks, but the weights in so many steps of the time */
    struct period present; /* this collector's, which has no start if it profiles only annotated runs */
    struct outages outages;
};

enum gap_cause {
    GAP_UNRECORDED,
    GAP_REMOVED,
    GAP_MERGED /* before it was pulled */
};

struct gap {
    uint64_t from, until;
    enum gap_cause cause;
};

struct found_slice {
    uint64_t part, from, until, weight, run;
};

struct slice_findings {
    struct found_slice *slices; /* the latest first */
    size_t count;
    bool is_cut;          /* by FOUND_SLICES_MAX */
    uint64_t from, until; /* what they cover, with the time in which nothing was sampled */
    struct gap gaps[GAPS_MAX];
    size_t gap_count;
    uint64_t frequency; /* of continuous profiles in that time, or 0 */
    uint64_t cursor;
};

/* `findings` starts zeroed. */
void slice_search(struct database *file, const struct slice_query *query, struct slice_findings *findings);
