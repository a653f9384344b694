/* The hook's command line. */
#pragma once

#include "lib/text/warnings.h"

#include <stdbool.h>

enum command {
    COMMAND_UNKNOWN,
    COMMAND_PRESTART,
    COMMAND_POSTSTOP,
    COMMAND_ADOPT,
    COMMAND_HELP,
    COMMAND_VERSION,
};

struct options {
    enum command command;
    const char *socket_path;
    uint64_t timeout;
    const char **runtime_roots;
    size_t runtime_root_count;
    bool follows;
    struct warnings mistakes; /* what was wrong, and was left out */
};

void options_parse(int argc, char **argv, struct options *ret);
void options_release(struct options *options);
void options_print_help(void);
