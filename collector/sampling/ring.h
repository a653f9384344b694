/* One CPU's ring, which libperf maps and reads. All sampling events on that CPU write into it. */
#pragma once

#include "lib/base/error.h"

#include <linux/perf_event.h>
#include <stddef.h>

#define RING_SIZE_LEAST (64 * KIB)

struct ring;

/* What events on one ring must agree on. */
void ring_prepare_attr(struct perf_event_attr *attr);

/* The size is rounded down to a power of two, and halved until the kernel allows it. */
int ring_open(int cpu, size_t size, struct ring **ret, struct error *error);
void ring_free(struct ring *ring);

/* Readable when the ring holds 256 KiB or is a quarter full. Other events are redirected into it. */
int ring_fd(const struct ring *ring);
size_t ring_size(const struct ring *ring);

/* Gives the next record, or NULL if there is none. It is valid until the next call. */
const struct perf_event_header *ring_next(struct ring *ring);
