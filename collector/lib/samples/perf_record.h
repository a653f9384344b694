/* Records as they stand in a perf.data file with one event. linux/perf_event.h has the layouts. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/samples/record.h"

#include <linux/perf_event.h>

/* Every perf that knows cgroup records reads this much, and nothing past it is set. */
#define PERF_DATA_ATTR_SIZE PERF_ATTR_SIZE_VER5

/* Sets what tells a reader how these records are laid out. */
void perf_record_describe(struct perf_event_attr *attr);

/* Adds nothing for a type that the file does not have. A mapping in the upper half is the kernel's. */
void perf_record_add(struct buffer *out, const struct record *record);

void perf_record_add_loss(struct buffer *out, uint64_t time, uint64_t samples, uint64_t records);
