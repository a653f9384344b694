/* What goes with the stacks of one run's profile: schema/profile.schema.json. */
#pragma once

#include "lib/model/container.h"
#include "lib/model/event.h"
#include "lib/protocol/profile_part.h"
#include "lib/text/warnings.h"

struct profile_header {
    struct container *container;
    struct event *event;
    uint64_t frequency;
    uint64_t started; /* these three are on the wall clock */
    uint64_t from;
    uint64_t until;
    uint64_t monotonic_from;
    uint64_t steady_started;
    uint64_t steady_until;
    uint64_t stack_size;
    uint64_t lost;
    uint64_t lost_elsewhere; /* of those, the ones that a larger ring would not have kept */
    struct warnings warnings;
    bool is_running;
    bool has_slices;
    bool is_continuous;
    bool is_off_cpu; /* its event is then the context switch */
};

void profile_header_release(struct profile_header *header);

/* Sets `until` by the time that has passed, so that a step of the wall clock is not in the duration. */
void profile_header_extend(struct profile_header *header);

/* A checkpoint is stored while the recording goes on. It is read only if nothing comes to replace it. */
struct profile_part *profile_part_new(const struct profile_header *header, const struct buffer *stacks,
                                      bool is_checkpoint);
