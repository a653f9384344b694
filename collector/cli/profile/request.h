/* From the arguments of `profile` to its requests. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/terminal/options.h"

#define ALL_SINCE_DEFAULT "10m"

struct arguments {
    const char *container, *image, *duration, *frequency, *event, *format, *output, *rows;
    const char *since, *until, *limit, *sort, *split, *process, *thread, *base;
    bool all, off_cpu, lines, runtime_frames;
};

/* Both give OPTIONS_PARSED or the exit status. The request's line is left open. */
int profile_request_write(const struct command *command, const struct arguments *arguments,
                          struct buffer *request);

/* The arguments that ask for the base. `ret_text` is theirs to point into, and is to be freed. */
int profile_request_base(const struct command *command, const struct arguments *arguments,
                         struct arguments *ret, char **ret_text);
