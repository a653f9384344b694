/* Has the worker merge old slices, one group at a time, as the collector parses no profile. */
#pragma once

#include "daemon/recordings/worker_link.h"
#include "storage/slices/slice_store.h"

struct slice_merger;

struct slice_merger *slice_merger_new(struct slice_store *store, struct worker_link *link,
                                      const uint64_t *size_limit);
void slice_merger_free(struct slice_merger *merger);

/* Call it often. Now and then it looks for work. */
void slice_merger_tick(struct slice_merger *merger);

/* The worker's answer, or nothing if the worker has failed. */
void slice_merger_take(struct slice_merger *merger, const void *stacks, size_t size);

/* While a client reads slices, merging waits, though not for ever. */
void slice_merger_hold(struct slice_merger *merger);
void slice_merger_unhold(struct slice_merger *merger);
