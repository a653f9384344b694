/* Passes a recording's records to the worker, as fast as that can take them. */
#pragma once

#include "daemon/recordings/recording_state.h"

/* Of a record or a loss. */
void forwarding_observe(struct recording *recording, const struct observation *observation);

/* Changes its rate to what is due. */
void forwarding_follow_pace(struct recording *recording);

/* For samples that were lost after the ring. The slices are not told. */
void forwarding_note_lost(struct recording *recording, uint64_t count, const char *why);

/* For an off-CPU recording. */
void forwarding_send_slept(struct recording *recording, const struct worker_slept *slept);
void forwarding_send_sleeper(struct recording *recording, const struct worker_record *sample);
