/* Who asks, as the socket reports it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct caller {
    uid_t uid;
    bool sees_all; /* root, and for requests that only read, the reader-group */
};

#define CALLER_ROOT ((struct caller){ .uid = 0, .sees_all = true })

/* A run that a caller does not see must make no difference to the answer, not even to an error's words. */
static inline bool caller_sees(struct caller caller, uid_t owner)
{
    return caller.sees_all || caller.uid == owner;
}
