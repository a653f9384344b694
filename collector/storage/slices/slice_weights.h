/* The CPU time of found slices over equal steps of time, for charts. It reads no stacks. */
#pragma once

#include "storage/slices/slice_search.h"

/* Those with the latest slices are kept. */
#define WEIGHED_RUNS_MAX 10000

/* Adds a `weights` item for each run, over the query's time. Gives how many slices are past the limit. */
size_t slice_weights_put(struct database *file, const struct slice_query *query,
                         const struct slice_findings *findings, struct buffer *out);
