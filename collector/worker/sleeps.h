/* The stacks of an off-CPU profile's sleeping threads, which get their weight as the sleeps go on. */
#pragma once

#include "worker/symbolizer_link.h"

/* Keeps it for that thread, without the scheduler's own frames. */
void sleeps_hold(struct session *session, pid_t tid, struct profile_stack stack,
                 const struct lookup *const *lookups);

void sleeps_add(struct session *session, const struct worker_slept *slept);
void sleeps_release(struct session *session);
