/* The mappings that a process had before its records began, from /proc/PID/maps. */
#pragma once

#include "worker/session.h"

/* Gives them to the process, if they can be known. False if the sample must wait for them.
 * `name` is the process's, or "". */
bool earlier_mappings_add(struct session *session, struct process *process, const struct record *sample,
                          const char *name);
