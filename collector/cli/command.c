#include "cli/command.h"

#include "lib/base/text.h"
#include "lib/protocol/protocol.h"
#include "lib/terminal/grid.h"
#include "lib/terminal/options.h"
#include "lib/terminal/output.h"
#include "lib/text/near_matches.h"

static const struct command *const commands[] = {
    &command_ls,      //
    &command_stat,    //
    &command_why,     //
    &command_runs,    //
    &command_diff,    //
    &command_samples, //
    &command_profile, //
    &command_top,     //
    &command_doctor,  //
    &command_events,  //
    &command_serve,   //
    &command_setup,   //
    &command_add,     //
    &command_remove,  //
};

static int print_help(void)
{
    AUTO_BUFFER struct buffer out = { 0 };
    AUTO(grid) *grid = grid_new("ll", 2);

    buffer_add_text(&out, "Usage: ociperf [--socket PATH] COMMAND [ARGUMENT]...\n\n"
                          "Shows what each container did on the CPU.\n\nCommands:\n");
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        grid_cell(grid, "%s", commands[i]->name);
        grid_cell(grid, "%s", commands[i]->summary);
    }
    grid_render(grid, &out);
    buffer_add_text(
        &out, "\n'ociperf COMMAND --help' describes a command, and 'ociperf --version' gives the version.\n"
              "The collector's socket is --socket, else $OCIPERF_SOCKET, else " PROTOCOL_DEFAULT_SOCKET
              ".\nExit status: 0 done, 1 failed, 2 wrong usage, 3 over a limit of --fail-over.\n");
    return output_print(&out);
}

static const struct command *find_command(const char *name)
{
    struct near_matches nearest = { .word = name };

    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        if (text_equal(commands[i]->name, name))
            return commands[i];
        near_matches_consider(&nearest, commands[i]->name);
    }
    if (nearest.count > 0)
        usage_error(NULL, "unknown command '%s': did you mean '%s'?", name, nearest.names[0]);
    else
        usage_error(NULL, "unknown command '%s'", name);
    return NULL;
}

int command_dispatch(int argc, char **argv)
{
    struct invocation invocation = { 0 };
    bool wants_help = false;
    int at = 1;

    for (; at < argc && (argv[at][0] == '-' || text_equal(argv[at], "help")); at++) {
        const char *word = argv[at];
        if (text_equal(word, "--version"))
            return output_print_version();
        if (text_equal(word, "--help") || text_equal(word, "-h") || text_equal(word, "help"))
            wants_help = true;
        else if (text_after(word, "--socket="))
            invocation.socket = text_after(word, "--socket=");
        else if (!text_equal(word, "--socket"))
            return usage_error(NULL, "only --socket may stand before the command, not '%s'", word);
        else if (++at < argc)
            invocation.socket = argv[at];
        else
            return usage_error(NULL, "--socket needs a value: PATH");
    }
    if (at >= argc)
        return wants_help ? print_help() : usage_error(NULL, "no command given: try 'ociperf ls'");

    invocation.command = find_command(argv[at]);
    if (!invocation.command)
        return EXIT_USAGE;

    char help_option[] = "--help";
    char *help_arguments[] = { argv[at], help_option, NULL };
    invocation.argc = wants_help ? 2 : argc - at;
    invocation.argv = wants_help ? help_arguments : argv + at;
    return invocation.command->run(&invocation);
}
