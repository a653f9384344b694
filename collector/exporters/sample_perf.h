/* The items from which `ociperf samples -o` makes a perf.data file. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/table.h"
#include "lib/model/event.h"
#include "lib/samples/observation.h"

/* What perf has been told of one container. Set the first two, and zero the rest. */
struct sample_perf {
    uint64_t cgroup_id; /* the container's */
    bool shows_kernel_addresses;
    struct table threads; /* their tags */
    struct table cgroups;
    uint64_t latest_time;
};

void sample_perf_release(struct sample_perf *perf);

void sample_perf_put_event(const struct event *event, uint64_t frequency, struct buffer *out);

/* Whether the file has records of this type. */
bool sample_perf_shows(enum record_type type);

void sample_perf_put_record(struct sample_perf *perf, const struct observation *observation,
                            struct buffer *out);
void sample_perf_put_loss(struct sample_perf *perf, uint64_t samples, uint64_t records, struct buffer *out);
