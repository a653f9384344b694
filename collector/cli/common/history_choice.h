/* What `runs` and `diff` ask of the history. */
#pragma once

#include "cli/common/ask.h"

struct history_choice {
    const char *image; /* or NULL */
    uint64_t since;    /* a duration, or 0 */
    uint64_t until;    /* likewise */
    const char *name;  /* or NULL, as the next */
    const char *namespace;
    struct words labels;
    const char *sort; /* a key of the protocol, or NULL */
    bool only_failed;
    uint64_t limit;
    bool to_compare;
};

/* Reads --since and --limit, either of which may be NULL. Gives OPTIONS_PARSED or the exit status. */
int history_choice_parse(const struct command *command, const char *since, const char *limit, uint64_t most,
                         struct history_choice *choice);

/* Gives the latest runs, oldest first, or the first by `sort`; and whether there are more. Logs a failure. */
int history_choice_ask(const struct invocation *invocation, const struct history_choice *choice,
                       struct reply *reply, bool *ret_has_more);
