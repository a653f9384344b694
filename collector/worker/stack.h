/* From one sample to a stack of named frames. */
#pragma once

#include "worker/session.h"

/* Adds it to the profile, with the frames of the inspector's `chain`. Gives false if it must wait for a file.
 */
bool stack_add(struct session *session, struct process *process, const struct worker_record *sample,
               struct span chain);
