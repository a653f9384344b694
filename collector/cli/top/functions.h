/* One container's hottest functions, recorded again and again without ever waiting for the collector. */
#pragma once

#include "cli/common/call.h"

/* A zeroed struct is closed. */
struct top_functions {
    const struct invocation *invocation;
    json_object *run;
    struct call call;
    struct profile_gather *gather;
    struct buffer table;  /* of the latest recording */
    struct error failure; /* which ended the recordings; else empty */
};

void top_functions_open(struct top_functions *functions, const struct invocation *invocation,
                        json_object *run);
void top_functions_close(struct top_functions *functions);

/* Takes what has arrived, and says whether there is something new to show. */
bool top_functions_step(struct top_functions *functions);
