/* Asks a session's opener for files, one at a time, and takes in its answers. */
#pragma once

#include "worker/session.h"

/* Each gives true if an answer is to be waited for, and false if the sample must do without. */
bool fetch_module(struct session *session, const struct process *process, const struct mapping *mapping);
bool fetch_jit_map(struct session *session, const struct process *process, pid_t own_pid);
bool fetch_sleeper(struct session *session, const struct worker_record *sample);
bool fetch_listing(struct session *session, const struct record *sample);

/* Asks for the file that the symbolizer waits for, if the opener is free. */
void fetch_for_symbolizer(struct session *session);

/* Takes the channel of a new opener, or -1 if none will come. */
void fetch_set_opener(struct session *session, int fd);

/* If a continuous session has not needed it for a while. */
void fetch_let_opener_go(struct session *session);

/* When the request that is under way is given up. */
uint64_t fetch_deadline(const struct session *session);

/* Call it when the opener's channel is ready, or at the deadline. */
void fetch_receive(struct session *session);
