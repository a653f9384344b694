/* A recording's session in the worker, and the helpers that it is given. */
#pragma once

#include "daemon/recordings/recording_state.h"

/* A crash of the worker loses what came after the last report: at least this, and more with the profile's
 * age. */
#define CHECKPOINT_PAUSE (5 * SECOND)

/* After so many openers a profile, or a continuous one's slice, gets no more files. One more is for this
 * cause. */
#define OPENERS_MAX 4
#define FILE_FAILED_WORKER "one made the worker fail"

/* With an opener, and the stacks that were last reported. The worker must have been started. */
void worker_session_begin(struct recording *recording);
void worker_session_end(struct recording *recording);

/* As channel_post. */
void *worker_session_post(const struct recording *recording, enum worker_message_type type, size_t size);

/* `replaces` is whether the last one died or hung. */
void worker_session_give_opener(struct recording *recording, bool replaces);
void worker_session_give_symbolizer(struct recording *recording);

void worker_session_ask_for_report(struct recording *recording);

/* Side-band records were lost, up to that time. The worker is told before the next record. */
void worker_session_note_blindness(struct recording *recording, uint64_t until);
void worker_session_tell_blindness(struct recording *recording);
