/*
 * The one table of a run's numbers, other than its events. JSON, the textfile, the state, the history,
 * `stat`, `ls`, `runs`, `top` and `diff` walk it, so a new number needs only its row and a source that sets
 * it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In the order in which they are shown. Files hold their names, never these numbers. */
enum measure {
    MEASURE_CPU_TIME,
    MEASURE_USER_TIME,
    MEASURE_SYSTEM_TIME,
    MEASURE_ELAPSED,
    MEASURE_SETUP_TIME,
    MEASURE_WAIT,
    MEASURE_WAIT_MEDIAN,
    MEASURE_WAIT_P99,
    MEASURE_WAIT_CAUSED,
    MEASURE_THROTTLED,
    MEASURE_IO_WAIT,
    MEASURE_MEMORY_WAIT,
    MEASURE_READ_BYTES,
    MEASURE_WRITTEN_BYTES,
    MEASURE_PEAK_MEMORY,
    MEASURE_OOM_KILLS,
    MEASURE_CPU_LIMIT,
    MEASURE_OUTER_CPU_LIMIT,
    MEASURE_MEMORY_LIMIT,
    MEASURE_COUNT
};

enum measure_unit {
    UNIT_COUNT,
    UNIT_BYTES,
    UNIT_SECONDS /* held as nanoseconds */
};

/* What several runs give together. A sum is a counter for Prometheus and a rate in `top`; the others are not.
 */
enum measure_combination {
    COMBINE_SUM,
    COMBINE_MAXIMUM,
    COMBINE_LATEST
};

struct measure_series {
    const char *name;
    const char *help;
};

struct measure_spec {
    const char *name;        /* the member of a run's JSON, and the metric of `diff` */
    const char *alias;       /* another name that `diff` takes, or NULL */
    const char *stored_name; /* in the state file; NULL for `name` */
    enum measure_unit unit;
    enum measure_combination combination;
    bool is_limit;  /* a fact and no cost, so it is neither compared nor added up */
    bool is_detail; /* `diff` shows it only if it is gated, and `runs` gives no total of it */

    /* Where else it shows. A NULL text keeps it out of that place; tables must fit 100 columns. */
    struct measure_series container_series, image_series;
    const char *stat_text;  /* follows the number */
    const char *list_title; /* in `ls` and `runs`, where there is room */
    const char *top_title;
    const char *top_key; /* with top_title: for --sort, and the member of its JSON */
};

extern const struct measure_spec measure_specs[MEASURE_COUNT];

static inline const struct measure_series *measure_series(enum measure measure, bool of_image)
{
    return of_image ? &measure_specs[measure].image_series : &measure_specs[measure].container_series;
}

/* The state file holds these numbers, so a new one goes at the end. */
enum unknown_reason {
    UNKNOWN_NOT_MEASURED, /* also what a stored run lacks */
    UNKNOWN_END_UNSEEN,
    UNKNOWN_NO_BPF,
    UNKNOWN_NOT_IN_KERNEL,
    UNKNOWN_NO_PRESSURE,
    UNKNOWN_CGROUP_V1,
    UNKNOWN_NO_MEMORY_CONTROLLER,
    UNKNOWN_NO_LIMIT,
    UNKNOWN_NO_WAITS,
    UNKNOWN_WAIT_GOES_ON,
    UNKNOWN_NO_FIRST_PROCESS,
    UNKNOWN_EXEC_UNSEEN,
    UNKNOWN_EXIT_UNSEEN,
    UNKNOWN_REASON_COUNT
};

extern const char *const unknown_reason_texts[UNKNOWN_REASON_COUNT];

/* Takes NULL. A text that this version does not have is "not measured". */
enum unknown_reason unknown_reason_of(const char *text);

/* A zeroed struct is unknown. */
struct measure_value {
    uint64_t value;
    bool is_known;
    enum unknown_reason reason; /* if it is not */
};

static inline struct measure_value measure_known(uint64_t value)
{
    return (struct measure_value){ .value = value, .is_known = true };
}

static inline struct measure_value measure_unknown(enum unknown_reason reason)
{
    return (struct measure_value){ .reason = reason };
}

/* NULL for CPU time that was not measured: the run's own error, or its events', says why. */
const char *measure_reason_text(enum measure measure, enum unknown_reason reason);

/* By its name, which may be typed with dashes as events are, or by its alias. */
bool measure_find(const char *typed, enum measure *ret);

/* The value is in units of 10^-decimals. */
unsigned measure_decimals(enum measure measure);

/* Adds a later run's known values to those of earlier runs. */
void measures_combine(struct measure_value totals[MEASURE_COUNT],
                      const struct measure_value later[MEASURE_COUNT]);
