/* One container's figures for `why`, window after window, without ever waiting for the collector. */
#pragma once

#include "cli/common/call.h"

/* A zeroed struct is closed. */
struct top_why {
    const struct invocation *invocation;
    json_object *run;
    struct call call;
    json_object *window;  /* the latest, or NULL */
    struct error failure; /* which ended the windows; else empty */
};

void top_why_open(struct top_why *why, const struct invocation *invocation, json_object *run);
void top_why_close(struct top_why *why);

/* Takes what has arrived, and says whether there is something new to show. */
bool top_why_step(struct top_why *why);
