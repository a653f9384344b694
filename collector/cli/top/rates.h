/* What each run did between two listings of the collector. A rate that is not known is NAN. */
#pragma once

#include "lib/base/table.h"
#include "lib/model/measure.h"
#include "lib/text/json_input.h"

enum top_column {
    TOP_NAME,
    TOP_MEASURES, /* the first of one for each */
    TOP_CPUS = TOP_MEASURES + MEASURE_CPU_TIME,
    TOP_IPC = TOP_MEASURES + MEASURE_COUNT,
    TOP_CACHE_MISSES,
    TOP_BRANCH_MISSES,
    TOP_SWITCHES,
    TOP_FAULTS,
    TOP_COLUMN_COUNT
};

struct top_column_spec {
    const char *key; /* for --sort; NULL for a measure that `top` does not show */
    const char *title;
    const char *event; /* that a run must ask for to have a value, or NULL */
};

struct top_column_spec top_column(enum top_column column);

static inline bool top_column_is_measure(enum top_column column)
{
    return column >= TOP_MEASURES && column < TOP_IPC;
}

struct top_row {
    json_object *run;
    char *key; /* tells it from every other run */
    uint64_t read_at;

    bool is_shown;        /* it ran at some time since the listing before */
    bool is_new;          /* all of its counts fall in that time */
    json_object *earlier; /* the same run in that listing, or NULL */
    double seconds;       /* since then */
    double values[TOP_COLUMN_COUNT];
};

/* A zeroed struct is empty. */
struct top_listing {
    struct top_row *rows;
    size_t count;
    uint64_t done_at; /* 0 until it is whole */
    double seconds;   /* since the listing before; 0 if there was none */
};

void top_listing_release(struct top_listing *listing);

/* Passes over items other than `run`. */
void top_listing_take(struct top_listing *listing, json_object *item);

/* Works out the rates, and moves `next` to `current`. */
void top_listing_advance(struct top_listing *current, struct top_listing *next);

double top_event_rate(const struct top_row *row, const char *event);

struct top_order {
    enum top_column column;
    bool reversed;
    const char *namespace; /* or NULL */
    const char *filter;    /* a part of a name or an image, in any letter case, or the start of an id */
};

struct top_selection {
    const struct top_row **rows;
    size_t count;
    size_t unfiltered;
};

/* Unknown values come last in either direction. */
struct top_selection top_select(const struct top_listing *listing, const struct top_order *order);
void top_selection_release(struct top_selection *selection);
#define AUTO_SELECTION __attribute__((cleanup(top_selection_release)))
