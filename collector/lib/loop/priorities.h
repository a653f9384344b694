/* The order in which the event loop serves what is ready. Lower goes first. */
#pragma once

#include "lib/base/clock.h"

enum loop_priority {
    PRIORITY_SIGNAL = -30,
    PRIORITY_ENDING = -20,       /* before requests: the next one may be for a new container in that cgroup */
    PRIORITY_REQUEST = -10,      /* a container may be waiting */
    PRIORITY_ACCEPT = -9,        /* after the requests of earlier connections, which keeps them in order */
    PRIORITY_USERS_REQUEST = -8, /* those two are root's, which no user's request may hold up */
    PRIORITY_USERS_ACCEPT = -7,
    PRIORITY_BACKGROUND = 0 /* all that is long, in slices that take turns: see slices.h */
};

/* Long work returns to the loop after about this time. */
#define LOOP_SLICE (2 * MILLISECOND)
