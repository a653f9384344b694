#include "cli/common/run_list.h"
#include "lib/client/run_object.h"
#include "lib/protocol/protocol.h"
#include "lib/terminal/options.h"
#include "lib/text/json_output.h"

static void keep_namespace(struct reply *reply, const char *namespace)
{
    size_t kept = 0;
    for (size_t i = 0; i < reply->count; i++) {
        if (run_is_in_namespace(reply->runs[i].object, namespace)) {
            reply->runs[kept++] = reply->runs[i];
        } else {
            json_object_put(reply->runs[i].object);
            free(reply->runs[i].text);
        }
    }
    reply->count = kept;
}

static int run_ls(struct invocation *invocation)
{
    bool all = false;
    struct run_list_form form = { 0 };
    const struct option_spec specs[] = {
        { "all", 'a', .help = "add the ended and the refused ones that still linger", .flag = &all },
        { "namespace", .argument = "NS", .help = NAMESPACE_HELP, .value = &form.namespace },
        { "wide", 'w', .help = RUN_LIST_WIDE_HELP, .flag = &form.is_wide },
    };
    int status = options_parse(invocation, specs, ARRAY_SIZE(specs), NULL);
    if (status != OPTIONS_PARSED)
        return status;

    AUTO_BUFFER struct buffer request = { 0 };
    AUTO_REPLY struct reply reply = { 0 };
    protocol_open_request(&request, "list");
    json_put_boolean(&request, "all", all);
    if (ask_for_runs(invocation, &request, NO_DESCRIPTOR, &reply) < 0)
        return EXIT_FAILURE;
    keep_namespace(&reply, form.namespace);
    form.detail = all ? LIST_WITH_STATE : LIST_PLAIN;
    return run_list_print(invocation, &reply, form);
}

const struct command command_ls = {
    .name = "ls",
    .arguments = "[--all] [--namespace NS] [--wide] [--json]",
    .summary = "list the containers that are counted",
    .description =
        "Lists the running containers, oldest first. CPUS is the CPU time over the elapsed time, IPC the\n"
        "instructions per cycle, SWITCHES the context switches and FAULTS the page faults.",
    .asks_collector = true,
    .run = run_ls,
};
