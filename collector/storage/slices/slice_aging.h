/* Which slices are merged into longer ones, and which go: docs/reference/continuous.md. */
#pragma once

#include "storage/slices/slice_file.h"

/* Slices of one run and kind, to be replaced by one. A zeroed struct has none. */
struct slice_merge {
    uint64_t *numbers;
    struct profile_part **parts;
    size_t count;
    int level; /* of the result */
};

void slice_merge_release(struct slice_merge *merge);

/*
 * One transaction. It does some of what needs no merging, and stops at the first merge that is due. Gives
 * false if nothing is left to do.
 */
bool slice_aging_step(struct database *file, uint64_t size_limit, uint64_t now, struct slice_merge *ret);

/* One transaction. With empty `stacks` they stay apart, on the new level. */
void slice_aging_replace(struct database *file, const struct slice_merge *merge, const struct buffer *stacks);

/* Within a transaction: for when merging has not made enough room. */
void slice_aging_enforce(struct database *file, uint64_t size_limit);
