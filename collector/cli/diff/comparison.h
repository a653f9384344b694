/* Two sets of runs, command by command and metric by metric, and what the caller's thresholds make of them.
 */
#pragma once

#include "cli/common/ask.h"
#include "lib/model/measure.h"
#include "lib/text/warnings.h"

enum {
    BEFORE,
    AFTER,
    SIDE_COUNT
};

/* In rising order: the whole has the highest verdict of its parts. */
enum verdict {
    VERDICT_NOT_GATED,
    VERDICT_PASS,
    VERDICT_OVER,
    VERDICT_UNKNOWN,
    VERDICT_COUNT
};

extern const char *const side_names[SIDE_COUNT];
extern const char *const verdict_names[VERDICT_COUNT];

struct side {
    const char *typed;
    struct reply reply; /* at least one run */
    bool has_more;
    const char **image_ids;
    size_t image_id_count;
};

struct spread {
    const char *unknown; /* why, if any run lacks the value */
    double median;
    double least;
    double most;
};

struct metric {
    const char *name;
    enum measure measure; /* MEASURE_COUNT for an event */
    struct spread sides[SIDE_COUNT];
    double threshold; /* in percent */
    enum verdict verdict;
};

/* Those of a side's runs that have one command. Runs whose command is unknown count as having the same. */
struct selection {
    json_object **runs; /* at least one, the oldest first */
    size_t count;
};

/* The runs of the two sides that are compared with each other: one table, and one gate. */
struct pairing {
    struct selection sides[SIDE_COUNT];
    struct metric *metrics; /* all pairings have the same, in the same order */
    size_t metric_count;
    struct warnings flaws; /* what keeps its gates from passing */
    enum verdict verdict;
};

/* Its texts belong to the runs. */
struct comparison {
    struct side sides[SIDE_COUNT];
    struct pairing *pairings;
    size_t pairing_count;
    struct warnings notes;
    enum verdict verdict;
};

void comparison_release(struct comparison *comparison);
#define AUTO_COMPARISON __attribute__((cleanup(comparison_release)))

/* For a comparison that has its pairings. */
void comparison_make(struct comparison *comparison);

/* Of two thresholds for one metric, the lower holds. Fails if no run has such a metric. */
int comparison_gate(struct comparison *comparison, const char *name, double percent, struct error *error);

/* False if a side is unknown, or the rise is from 0. */
bool metric_change(const struct metric *metric, double *ret_percent);
