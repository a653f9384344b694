#include "cli/common/ask.h"
#include "cli/common/run_report.h"
#include "lib/protocol/protocol.h"
#include "lib/terminal/options.h"
#include "lib/text/json_output.h"

static int run_stat(struct invocation *invocation)
{
    const char *container;
    int status = options_parse_one_operand(invocation, NULL, 0, "CONTAINER", &container);
    if (status != OPTIONS_PARSED)
        return status;

    AUTO_BUFFER struct buffer request = { 0 };
    protocol_open_request(&request, "stat");
    json_put_string(&request, "container", container);
    return ask_and_print_run(invocation, &request, NO_DESCRIPTOR, run_report);
}

const struct command command_stat = {
    .name = "stat",
    .arguments = "CONTAINER [--json]",
    .summary = "show one container's counts",
    .description = "Shows a container's counts as they are now, or its final ones if it has ended.\n"
                   "CONTAINER is an id, else a name, else the start of an id.",
    .asks_collector = true,
    .run = run_stat,
};
