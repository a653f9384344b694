#include "cli/common/ask.h"
#include "cli/common/run_report.h"
#include "lib/protocol/protocol.h"
#include "lib/terminal/options.h"
#include "lib/text/json_output.h"

static int run_remove(struct invocation *invocation)
{
    const char *name;
    int status = options_parse_one_operand(invocation, NULL, 0, "NAME", &name);
    if (status != OPTIONS_PARSED)
        return status;

    AUTO_BUFFER struct buffer request = { 0 };
    protocol_open_request(&request, "remove");
    json_put_string(&request, "name", name);
    return ask_and_print_run(invocation, &request, NO_DESCRIPTOR, run_report);
}

const struct command command_remove = {
    .name = "remove",
    .arguments = "NAME [--json]",
    .summary = "stop counting an added cgroup",
    .description = "Stops counting a cgroup that was given to 'ociperf add', and shows its final counts.",
    .asks_collector = true,
    .run = run_remove,
};
