/* One request to the collector, and the runs in its reply. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/terminal/options.h"
#include "lib/text/json_input.h"

#define NO_DESCRIPTOR (-1)

struct reply_run {
    json_object *object;
    char *text; /* as the collector wrote it */
};

/* A zeroed struct is empty. */
struct reply {
    struct reply_run *runs;
    size_t count;
    struct reply_outage {
        double from; /* both are seconds since the epoch */
        double until;
    } * outages;
    size_t outage_count;
};

void reply_release(struct reply *reply);
#define AUTO_REPLY __attribute__((cleanup(reply_release)))

/* Logs those of a `done` line. */
void ask_log_warnings(json_object *done);

/* Closes the request's line and sends it. Logs the collector's warnings, and the reason for a failure. */
int ask_for_runs(const struct invocation *invocation, struct buffer *request, int fd, struct reply *reply);

/* The same for a request that gives one run. */
int ask_for_one_run(const struct invocation *invocation, struct buffer *request, int fd, struct reply *reply);

typedef void run_printer(json_object *run, struct buffer *out);

/* For a request that gives one run: prints it with `print`, or as JSON. Gives the exit status. */
int ask_and_print_run(const struct invocation *invocation, struct buffer *request, int fd,
                      run_printer *print);
