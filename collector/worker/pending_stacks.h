/* Stacks that are unwound, and wait for the symbolizer. Later samples go on meanwhile. */
#pragma once

#include "worker/symbolizer_link.h"

/*
 * Adds a sample to the session's profile, now or later. `lookups` has one for each of the stack's frames, or
 * NULL, and its frames take that one's place.
 */
void pending_stacks_add(struct session *session, const struct profile_stack *stack,
                        const struct lookup *const *lookups, uint64_t weight);

/* Moves those that are complete to the profile. */
void pending_stacks_advance(struct session *session);

/* Until when a report waits for them; 0 if there are none. */
uint64_t pending_stacks_deadline(const struct session *session);

/* The session's stacks as pprof. Those that still wait are in it as they are, and go on waiting. */
void pending_stacks_write_all(struct session *session, struct buffer *out);

/* Likewise, before the slice is written. */
void pending_stacks_add_to_slice(struct session *session);

void pending_stacks_release(struct session *session);
