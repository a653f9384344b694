/* The threads of an off-CPU recording, and how much of each one's sleep the worker has been told of. */
#pragma once

#include "daemon/recordings/recording_state.h"

/* More threads are not followed through sleeps that last. Their sleeps count when they end. */
#define SLEEPERS_MAX 65536

/* Before the recording subscribes. `on_passed` is as for sleepers_catch_up. */
int sleepers_begin(struct recording *recording, void (*on_passed)(struct recording *recording),
                   struct error *error);
void sleepers_free(struct sleepers *sleepers);

/* Call it with each record but the samples, before that is forwarded. */
void sleepers_follow(struct recording *recording, const struct record *record);

/* Tells the worker of the sleeps that still last, a few threads at a time, and then calls `on_passed`. */
void sleepers_catch_up(struct recording *recording);

/* The same now and then, without that call. */
void sleepers_tick(struct recording *recording);

/* The worker has failed. Those of threads that still sleep are read again. */
void sleepers_forget_stacks(struct sleepers *sleepers);
