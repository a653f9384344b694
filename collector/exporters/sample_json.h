/* The lines of `ociperf samples --json`. schema/sample.schema.json describes them. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/container.h"
#include "lib/samples/observation.h"

/* What all lines of one container share. */
struct sample_context {
    char *container; /* from sample_json_container */
    const char *event;
    const uint64_t *wall_offset; /* from the monotonic clock to the wall clock */
    bool shows_kernel_addresses;
};

char *sample_json_container(const struct container *container);

/* Whether records of this type have a line. */
bool sample_json_shows(enum record_type type);

void sample_json_put_record(const struct sample_context *context, const struct observation *observation,
                            struct buffer *out);
void sample_json_put_loss(const struct sample_context *context, uint64_t samples, uint64_t records,
                          struct buffer *out);
