/* The database of slices, which are profiles cut by time: docs/internals/storage.md. */
#pragma once

#include "lib/base/clock.h"
#include "lib/model/container.h"
#include "lib/protocol/profile_part.h"
#include "storage/database.h"

/* The database holds these numbers. */
enum slice_kind {
    SLICE_CONTINUOUS,
    SLICE_ANNOTATED,
    SLICE_OFF_CPU
};

/* By their level: slices that end between two multiples of this are merged. */
#define SLICE_LEVELS 5
static const uint64_t slice_lengths[SLICE_LEVELS] = { 0, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR };

/* Of one that is not merged, on any level. */
#define SLICE_LENGTH_MAX (10 * MINUTE)

/* Times are on the wall clock. */
struct stored_slice {
    struct container *container;
    uint64_t started; /* its run's */
    enum slice_kind kind;
    uint64_t from, until, weight;
    struct profile_part *part;
    STAILQ_ENTRY(stored_slice) link;
};
STAILQ_HEAD(stored_slices, stored_slice);

void stored_slice_free(struct stored_slice *slice);

/* A time in which every container was profiled, and whose slices are all stored. */
struct period {
    uint64_t from, until, frequency;
};

void slice_file_open(struct database *file, const char *path, bool create);

/* Within a transaction. A period replaces the one with its start; one without a start is passed over. */
void slice_file_add(struct database *file, const struct stored_slices *slices, struct period period);

/* What it counts for against its image's share. */
uint64_t slice_part_bytes(const struct profile_part *part);

/* Gives its number, which is never used again. */
uint64_t slice_file_add_part(struct database *file, const struct profile_part *part);

/* Reads parts one after the other. */
sqlite3_stmt *slice_file_prepare_reading(struct database *file);

/* NULL if it is gone or damaged. */
struct profile_part *slice_file_read_part(struct database *file, sqlite3_stmt *reading, uint64_t number);
