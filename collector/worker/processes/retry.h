/* When to try again what keeps failing. A zeroed struct is due. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/macros.h"

struct retry {
    uint64_t next, pause;
};

/* Whether it is time. Each pause is twice the one before. */
static inline bool retry_take(struct retry *retry)
{
    if (clock_monotonic() < retry->next)
        return false;
    retry->pause = MIN(MAX(2 * retry->pause, MINUTE), DAY);
    retry->next = clock_monotonic() + retry->pause;
    return true;
}
