/* Cuts a recording by time, at the multiples of continuous-slice, and stores the slices. */
#pragma once

#include "daemon/recordings/recording_state.h"

/* Before a sample is sent, and for those that are lost. `time` is on the monotonic clock. */
void slicing_count(struct recording *recording, uint64_t time, uint64_t weight);
void slicing_count_lost(struct recording *recording, uint64_t time, uint64_t samples);

/* Ends the open slice, at `until` on the wall clock unless its time is over sooner. */
void slicing_cut(struct recording *recording, uint64_t until);

/* The worker's answer to a cut. */
void slicing_take(struct recording *recording, const struct message *message);

/* The worker has failed, so those that are not stored are lost. Gives how many samples they had. */
uint64_t slicing_lose(struct recording *recording, const char *why);

/* Before this time on the wall clock, all its samples are with the store. UINT64_MAX if all are. */
uint64_t slicing_stored_until(const struct recording *recording);
