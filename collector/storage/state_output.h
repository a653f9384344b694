/* Writing the state's format: docs/internals/storage.md. */
#pragma once

#include "lib/base/atomic_file.h"
#include "lib/model/saved.h"

#define STATE_VERSION 1

static inline const char *state_measure_key(enum measure measure)
{
    return measure_specs[measure].stored_name ?: measure_specs[measure].name;
}

/* All runs come before the tallies. A run's identity is rendered only the first time. */
void state_add_run(struct state_lines *lines, const struct saved_run *saved);
void state_add_tally(struct state_lines *lines, const struct saved_tally *tally);

void state_put_header(const struct state_lines *lines, const char *boot_id, const struct health *health,
                      struct buffer *out);

/* Adds the whole file to `out`. With a `file`, that is its pending buffer, and is drained on the way. */
void state_put(const struct buffer *header, const struct state_lines *lines, struct buffer *out,
               struct atomic_file *file);

/* The collector's own counters, by their names in the first line. */
struct state_counter {
    const char *name;
    size_t offset; /* in struct health */
};

extern const struct state_counter state_counters[];
extern const size_t state_counter_count;
