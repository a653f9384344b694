#include "adopt.h"
#include "follow.h"
#include "lib/base/exit_status.h"
#include "lib/base/log.h"
#include "stages.h"

#include <stdio.h>

static int report_mistakes(const struct options *options)
{
    for (size_t i = 0; i < options->mistakes.count; i++)
        log_error("%s: see ociperf-hook --help", options->mistakes.texts[i]);
    return EXIT_USAGE;
}

static int run(const struct options *options)
{
    switch (options->command) {
    case COMMAND_HELP:
        options_print_help();
        break;
    case COMMAND_VERSION:
        puts("ociperf-hook " OCIPERF_VERSION);
        break;
    case COMMAND_ADOPT:
        if (options->mistakes.count > 0)
            return report_mistakes(options);
        return (options->follows ? follow_all(options) : adopt_all(options)) ? EXIT_SUCCESS : EXIT_FAILURE;
    case COMMAND_UNKNOWN:
        if (!stage_has_state_waiting())
            return report_mistakes(options);
        stage_run(options);
        break;
    case COMMAND_PRESTART:
    case COMMAND_POSTSTOP:
        stage_run(options);
        break;
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct options options;
    options_parse(argc, argv, &options);
    int status = run(&options);
    options_release(&options);
    return status;
}
