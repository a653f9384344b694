/* Asks the collector for its runs, once for each round of `top`. */
#pragma once

#include "cli/common/call.h"
#include "cli/top/rates.h"

struct top_feed {
    const struct invocation *invocation;
    uint64_t interval;
    uint64_t rounds_left;
    uint64_t due; /* of the next request */
    struct call call;
    struct top_listing current, arriving;
};

void top_feed_release(struct top_feed *feed);

/*
 * Asks if that is due, and reads until `until`. Gives 1 with a new `current`, else 0. After a failure there
 * are no runs, so that no rate spans a time in which nothing was counted.
 */
int top_feed_step(struct top_feed *feed, uint64_t until, struct error *error);
