/* Merges slices into one that is no larger than a busy one of them. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/samples/record.h"

/*
 * Of a merged slice. A stack with at least this part of the weight keeps its own. The lighter ones stand in
 * for each other, each with a chance by its weight, so the total stays exact and no share is biased.
 */
#define MERGED_STACKS_MAX 1024

/* `slices` is as in WORKER_MERGE. Adds gzipped pprof to `out`, or nothing if one of them cannot be read. */
void merge_slices(struct span slices, struct buffer *out);
