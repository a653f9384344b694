/* Works through a session's messages in their order. They wait while a sample needs a file. */
#pragma once

#include "worker/session.h"

/* Takes a WORKER_RECORD, WORKER_BLIND or WORKER_REPORT. */
void dispatch_message(struct session *session, struct message *message);

/* Works through what waits, as far as it can. */
void dispatch_waiting(struct session *session);
