/*
 * Generated code that was sampled before its JIT map had a name for it. Its frames are named when the map
 * arrives, unless the code is known to have been replaced meanwhile.
 */
#pragma once

#include "worker/session.h"

/* The frame for an address that has no name yet. */
uint32_t late_names_frame(struct session *session, struct process *process,
                          const struct worker_record *sample, uint64_t address);

/* After the process's map has been read on or, if `is_new`, from its start. `written` is on the wall clock.
 */
void late_names_apply(struct session *session, struct process *process, bool is_new, uint64_t written);

/* Call these before a side-band record is applied, and before a report. Each gives a process whose map must
 * be read first, or NULL. */
const struct process *late_names_before_record(struct session *session, const struct record *record);
const struct process *late_names_before_report(const struct session *session, uint64_t asked);

/* The session's frames are about to get other numbers. */
void late_names_forget(struct session *session);
