/* What /proc tells of a thread that sleeps: two registers, its stack, and where it waits in the kernel. */
#pragma once

#include "lib/protocol/opener_protocol.h"

/* Answers OPEN_SLEEPER. Fails if the thread has run since the sleep that is asked about began. */
int sleeper_copy(int member, const struct opener_request *request);
