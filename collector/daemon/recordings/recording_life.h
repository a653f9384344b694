/* One recording from its start to its last report. */
#pragma once

#include "daemon/recordings/recording_state.h"

/* `root_fd` is NULL for one on demand. */
int recording_start(struct recordings *recordings, const struct watch *watch, enum recording_kind kind,
                    const struct sample_options *options, const int *root_fd, struct recording **ret,
                    struct error *error);

/* Each of these may free it. */
void recording_take_message(struct recording *recording, const struct message *message);

/* `culprit` is the recording that the worker failed on, or 0 if that is not known. */
void recording_resume(struct recording *recording, uint64_t culprit);

/* Call it every second. */
void recording_tick(struct recording *recording);
