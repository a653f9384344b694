/* The worker parses what containers wrote. So it has no rights, and says on whose account it crashed or hung.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/protocol/channel.h"
#include "lib/sandbox/syscall_filter.h"

#include <time.h>

/* One piece of work that lasts through twice `watch_seconds` of CPU time is a hang. `channel` may be NULL. */
int confinement_enter(const struct channel *channel, time_t watch_seconds, enum filter_mode filter,
                      struct error *error);

/* From now on it works for this session. */
void confinement_blame(uint64_t session);

/* It is about to wait, which is no hang. */
void confinement_rest(void);

/* Past the limit a library's allocation fails, and one of our own is a crash. */
void confinement_limit_memory(size_t sessions);

/* The same for a symbolizer, whose limit is the sum of these. */
void confinement_allow_memory(uint64_t bytes);
