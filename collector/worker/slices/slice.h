/* A session's stacks since its last cut. A zeroed struct has none. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/profile/profile.h"

struct slice {
    struct profile *profile;
    uint32_t *numbers; /* in `profile`, plus 1, for the session's frames; 0 for those that it lacks */
    size_t count;
};

/* The stack's frames are those of `source`. */
void slice_add(struct slice *slice, const struct profile *source, struct profile_stack stack,
               uint64_t weight);

/* Adds its stacks to `out` as pprof, with the names that `source` has by now. */
void slice_write(struct slice *slice, const struct profile *source, struct buffer *out);

void slice_release(struct slice *slice);
