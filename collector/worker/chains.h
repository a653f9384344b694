/* The inspector's answers, which come after their samples and in their order. */
#pragma once

#include "worker/session.h"

/* Takes a WORKER_CHAIN. */
void chains_take(struct session *session, const struct message *message);

/* Gives false if the sample must wait. The span is a struct named_chain with its items, or empty. */
bool chains_peek(const struct session *session, const struct worker_record *sample, struct span *ret);

/* After the sample is worked through. If it had no chain, any interpreter in its process is looked into. */
void chains_advance(struct session *session, struct process *process, const struct worker_record *sample);

/* Reports the process's interpreter, if it is time to. The collector sees only the names of new mappings. */
void chains_search(struct session *session, struct process *process, uint64_t time);

void chains_release(struct session *session);
