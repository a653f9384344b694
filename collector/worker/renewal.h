/* A continuous session lasts for months, in which code comes and goes and failures pass. */
#pragma once

#include "worker/session.h"

/* After a slice is cut: lets go of what is no longer used, and tries again what has failed. */
void renewal_run(struct session *session);
