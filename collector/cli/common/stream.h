/* A request whose reply goes on until the collector, a signal or the reader of the output ends it. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/terminal/options.h"
#include "lib/text/json_input.h"

#define STREAM_DURATION_MAX (365 * DAY)
#define STREAM_FREQUENCY_MAX 1000000000 /* the collector caps it further, with a warning */

struct stream_reader {
    /* Takes an item, and adds what is to be printed. `item` is NULL for a sample if `skips_parsing`. */
    void (*take)(void *context, const char *line, json_object *item, struct buffer *out);
    void *context;
    bool skips_parsing;
    uint64_t duration;           /* that the request names, or 0 */
    bool prints_nothing;         /* so it goes on when standard output has no reader */
    void (*while_waiting)(void); /* called several times a second, unless it is NULL */
};

/* What a `recording` item announces; 0 for any other item. */
uint64_t stream_recording_duration(json_object *item);

/*
 * Closes the request's line, sends it and reads the reply to its end. Warnings and failures are logged. The
 * first SIGINT or SIGTERM asks the collector to finish, and the second ends the process. Gives the exit
 * status.
 */
int stream_follow(const struct invocation *invocation, struct buffer *request,
                  const struct stream_reader *reader);
