#include "options.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/bundle/hook_entry.h"
#include "lib/protocol/protocol.h"
#include "lib/text/parse.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#define STAGE_TIMEOUT SECOND
#define ADOPT_TIMEOUT (10 * SECOND)

static const struct {
    const char *name;
    enum command command;
} commands[] = {
    { "prestart", COMMAND_PRESTART },
    { "createRuntime", COMMAND_PRESTART },
    { "poststop", COMMAND_POSTSTOP },
    { "adopt", COMMAND_ADOPT },
};

static const struct option flags[] = {
    { "socket", required_argument, NULL, 's' },
    { "timeout", required_argument, NULL, 't' },
    { "runtime-root", required_argument, NULL, 'r' },
    { "follow", no_argument, NULL, 'f' },
    { "help", no_argument, NULL, 'h' },
    { "version", no_argument, NULL, 'V' },
    { 0 },
};

void options_print_help(void)
{
    puts("Usage: ociperf-hook prestart|poststop [--socket PATH] [--timeout DURATION]\n"
         "       ociperf-hook adopt [--socket PATH] [--timeout DURATION] [--runtime-root DIR]... [--follow]\n"
         "\n"
         "Tells ociperfd about containers. `ociperf setup` installs it as an OCI hook.\n"
         "\n"
         "  prestart  register the container whose OCI state is on standard input (or: createRuntime)\n"
         "  poststop  ask for that container's final read\n"
         "  adopt     register the containers that runc and crun already run\n"
         "\n"
         "  --socket PATH       default: $OCIPERF_SOCKET, else " PROTOCOL_DEFAULT_SOCKET "\n"
         "  --timeout DURATION  for a whole stage (default 1s), or for each adoption (default 10s)\n"
         "  --runtime-root DIR  a runtime's state directory, in place of the default ones\n"
         "  --follow            go on adopting and renaming until standard input ends, as ociperfd does\n"
         "  --help, --version\n"
         "\n"
         "prestart and poststop always exit 0, so that the container starts whatever happens.");
}

static void take_word(struct options *options, const char *word)
{
    if (options->command != COMMAND_UNKNOWN) {
        warnings_add(&options->mistakes, "unexpected argument \"%s\"", word);
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (text_equal(word, commands[i].name))
            options->command = commands[i].command;
    if (options->command == COMMAND_UNKNOWN)
        warnings_add(&options->mistakes, "unknown command \"%s\"", word);
}

void options_parse(int argc, char **argv, struct options *ret)
{
    struct options options = { 0 };
    enum command asked = COMMAND_UNKNOWN;
    struct error error;

    optind = 0;
    for (int flag, at = 1; (flag = getopt_long(argc, argv, "-:h", flags, NULL)) != -1; at = optind) {
        switch (flag) {
        case 1:
            take_word(&options, optarg);
            break;
        case 's':
            options.socket_path = optarg;
            break;
        case 't':
            if (parse_duration(optarg, HOOK_TIMEOUT_MIN, HOOK_TIMEOUT_MAX, &options.timeout, &error) < 0)
                warnings_add(&options.mistakes, "--timeout: %s", error.text);
            break;
        case 'r':
            *ARRAY_APPEND(options.runtime_roots, options.runtime_root_count) = optarg;
            break;
        case 'f':
            options.follows = true;
            break;
        case 'h':
            asked = COMMAND_HELP;
            break;
        case 'V':
            asked = COMMAND_VERSION;
            break;
        case ':':
            warnings_add(&options.mistakes, "%s needs a value", argv[at]);
            break;
        default:
            warnings_add(&options.mistakes, "unknown flag %s", argv[at]);
        }
    }
    for (int i = optind; i < argc; i++)
        take_word(&options, argv[i]);

    if (options.command == COMMAND_UNKNOWN)
        warnings_add(&options.mistakes, "give one of prestart, poststop and adopt");
    else if (options.command != COMMAND_ADOPT && options.runtime_root_count > 0)
        warnings_add(&options.mistakes, "--runtime-root is for adopt alone");
    else if (options.command != COMMAND_ADOPT && options.follows)
        warnings_add(&options.mistakes, "--follow is for adopt alone");
    if (options.timeout == 0)
        options.timeout = options.command == COMMAND_ADOPT ? ADOPT_TIMEOUT : STAGE_TIMEOUT;
    if (asked != COMMAND_UNKNOWN)
        options.command = asked;
    options.socket_path = protocol_socket_path(options.socket_path);
    *ret = options;
}

void options_release(struct options *options)
{
    free(options->runtime_roots);
    warnings_release(&options->mistakes);
}
