/* The merged profiles of one or more runs that sampled the same event: what every format shows. */
#pragma once

#include "lib/base/table.h"
#include "lib/profile/profile.h"
#include "lib/text/json_input.h"
#include "lib/text/warnings.h"

struct profile_report {
    struct profile *profile;
    size_t runs;
    struct table run_keys;       /* a run may come in several spans of time */
    const char *asked_image;     /* borrowed; set if the runs were chosen by their image */
    const char *asked_container; /* likewise; it names a range that has no runs */
    json_object *labels; /* that all runs share: container_id, container_name, image, image_id, label_KEY */
    struct table containers; /* if it keeps them, each one's labels, by its stacks' key */
    char *event;
    uint64_t least_frequency, most_frequency;
    uint64_t from, until;  /* on the wall clock */
    uint64_t sampled_time; /* summed over the runs; or of a range, without what is missing from it */
    uint64_t cursor;       /* with which to ask for what follows a range */
    uint64_t lost;
    uint64_t lost_in_rings;
    uint64_t stack_size; /* the largest; 0 if it is unknown */
    struct warnings warnings;
    const struct profile_report *base; /* borrowed; the table and the flame graph show the change from it */

    bool keeps_containers; /* set it before the first run is merged */
    bool is_off_cpu;
    bool weighs_time;   /* in nanoseconds; else it weighs events */
    bool is_range;      /* it is all that is stored of its time */
    bool has_running;   /* a run had not ended, so its sum says little */
    bool is_by_second;  /* it is compared with its base for each second, and else for each run */
    bool shows_runtime; /* the table and the flame graph keep what lib/profile/scaffolding.h leaves out */
    bool shows_lines;   /* in the names of functions; pprof has lines in any case */
};

struct profile_report *profile_report_new(void);
void profile_report_free(struct profile_report *report);
DEFINE_AUTO(profile_report, profile_report_free)

/* Whether a run with this header (schema/profile.schema.json) may be merged. */
bool profile_report_takes(const struct profile_report *report, json_object *header);

/* Adds a run's header and stacks, or nothing if either cannot be read. */
int profile_report_merge(struct profile_report *report, json_object *header, const struct buffer *stacks,
                         struct error *error);

/* Takes a time that was not sampled out of the range's and its runs'. */
void profile_report_leave_out(struct profile_report *report, uint64_t from, uint64_t until);

/* The samples for each second of CPU time, if a burst or a slowing has moved that off the frequencies; or 0.
 */
uint64_t profile_report_mean_frequency(const struct profile_report *report);

/* The container's name, else what was asked for, else the image that the runs share. */
const char *profile_report_title(const struct profile_report *report);

/* NULL unless the report keeps containers apart. A pod's container is named NAMESPACE/POD/NAME. */
json_object *profile_report_labels_of(const struct profile_report *report, const struct profile_stack *stack);
const char *profile_report_container_of(const struct profile_report *report,
                                        const struct profile_stack *stack);

/* What the weights of either side of a comparison are divided by. */
double profile_report_divisor(const struct profile_report *side, bool is_by_second);
