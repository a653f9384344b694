/* A command's arguments. One list of options gives both the parser and --help. */
#pragma once

#include "lib/base/exit_status.h"
#include "lib/base/macros.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct invocation {
    const struct command *command;
    int argc; /* argv[0] is the command's name */
    char **argv;

    /* What options_parse found of the shared options. */
    const char *socket;
    uint64_t timeout;
    bool json;
};

struct command {
    const char *name;
    const char *arguments;
    const char *summary;
    const char *description;
    bool asks_collector; /* so it takes --json and --timeout */
    bool lacks_json;     /* but for --json */

    /* Gives the exit status. */
    int (*run)(struct invocation *invocation);
};

/* Arguments of the program, in order. A zeroed struct is empty. */
struct words {
    const char **items;
    size_t count;
};

void words_release(struct words *words);
#define AUTO_WORDS __attribute__((cleanup(words_release)))

struct option_spec {
    const char *name;
    char letter;          /* 0 if there is no short form */
    const char *argument; /* its name in the help; NULL for a flag */
    const char *help;

    /* One of these. */
    bool *flag;
    const char **value;   /* may be given once */
    struct words *values; /* may be repeated */
};

#define OPTIONS_PARSED (-1)

/*
 * Reads the command's own options and the shared ones, in any order among the operands. `operands` is NULL if
 * the command takes none. Gives OPTIONS_PARSED, or the status to exit with after --help or a mistake.
 */
int options_parse(struct invocation *invocation, const struct option_spec *specs, size_t spec_count,
                  struct words *operands);

/* The same for a command with exactly one operand, which messages call `operand_name`. */
int options_parse_one_operand(struct invocation *invocation, const struct option_spec *specs,
                              size_t spec_count, const char *operand_name, const char **ret);

/* Says what is wrong and where the help is, and gives EXIT_USAGE. `command` may be NULL. */
int usage_error(const struct command *command, const char *format, ...) PRINTF_LIKE(2, 3);
