/* A request whose reply is taken as it arrives, for a caller that has other work or words failures itself. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/terminal/options.h"
#include "lib/text/json_input.h"

/* A zeroed struct is idle. */
struct call {
    struct client *client;
    uint64_t deadline;
};

/* Closes the request's line, and waits up to `patience` to send it. The reply may take `duration` longer than
 * --timeout. */
int call_begin(struct call *call, const struct invocation *invocation, struct buffer *request,
               uint64_t patience, uint64_t duration, struct error *error);

/* Gives 1 with an item, 0 at the reply's end, or -EAGAIN if none has come by `until`. Unless more is to come,
 * the call is idle again. */
int call_next(struct call *call, uint64_t until, json_object **ret, struct error *error);

/* To poll; -1 while it is idle. */
int call_fd(const struct call *call);

void call_end(struct call *call);

/* A whole call: adds the member `kind` of each item to the array `found`. `on_done` may be NULL. */
int call_collect(const struct invocation *invocation, struct buffer *request, const char *kind,
                 json_object *found, void (*on_done)(json_object *done), struct error *error);
