#include "cli/common/ask.h"
#include "cli/common/call.h"
#include "cli/common/why_report.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/client/run_object.h"
#include "lib/protocol/protocol.h"
#include "lib/terminal/output.h"
#include "lib/text/json_output.h"
#include "lib/text/parse.h"

#define DURATION_DEFAULT "2s"
#define EARLIER_RUNS 20

/* An image without ended runs is an error to the collector, and here only leaves nothing to compare with. */
static struct ipc_trend compare_ipc(const struct invocation *invocation, json_object *run)
{
    struct ipc_trend alone = ipc_trend_of(run, NULL);
    if (alone.now <= 0 || !*run_text(run, "image"))
        return alone;

    AUTO_BUFFER struct buffer request = { 0 };
    AUTO_JSON json_object *others = json_object_new_array();
    struct error error;
    double started, now = clock_seconds(clock_wall());
    protocol_open_request(&request, "runs");
    json_put_string(&request, "image", run_text(run, "image"));
    if (json_number(run, "started", &started) && started > 0 && started + 0.001 < now)
        json_put_seconds(&request, "until", (uint64_t)((now - started) * (double)SECOND));
    json_put_unsigned(&request, "limit", EARLIER_RUNS);
    json_put_boolean(&request, "to_compare", true);
    int r = call_collect(invocation, &request, "run", others, NULL, &error);
    if (r < 0 && r != -EREMOTEIO)
        log_warning("cannot compare it with the image's earlier runs: %s", error.text);
    return ipc_trend_of(run, others);
}

static void put_json(const struct reply_run *run, struct ipc_trend ipc, struct buffer *out)
{
    AUTO_DIAGNOSIS struct diagnosis diagnosis = diagnose(run->object);
    json_open_object(out, NULL);
    json_put_string(out, "verdict", diagnosis.verdict);
    json_put_string(out, "summary", diagnosis.summary.data);
    json_put_string(out, "next_step", diagnosis.next_step.data);
    if (ipc.now > 0) {
        json_open_object(out, "ipc");
        json_put_fixed(out, "value", (uint64_t)(ipc.now * 1e4 + 0.5), 4);
        json_put_unsigned(out, "earlier_runs", ipc.earlier_runs);
        if (ipc.earlier_runs > 0) {
            json_put_fixed(out, "earlier", (uint64_t)(ipc.earlier * 1e4 + 0.5), 4);
            json_put_boolean(out, "fell", ipc.has_fallen);
        }
        json_close_object(out);
    } else {
        json_put_null(out, "ipc");
    }
    /* The run's own members follow, as the collector wrote them. */
    buffer_add_format(out, "%s%s\n", json_object_object_length(run->object) > 0 ? "," : "", run->text + 1);
}

static int run_why(struct invocation *invocation)
{
    const char *container, *typed = NULL;
    const struct option_spec specs[] = {
        { "duration", 'd', "DURATION", "how long to watch a running one (default " DURATION_DEFAULT ")",
          .value = &typed },
    };
    int status = options_parse_one_operand(invocation, specs, ARRAY_SIZE(specs), "CONTAINER", &container);
    if (status != OPTIONS_PARSED)
        return status;
    uint64_t duration;
    struct error error;
    if (parse_duration(typed ?: DURATION_DEFAULT, 100 * MILLISECOND, HOUR, &duration, &error) < 0)
        return usage_error(invocation->command, "--duration: %s", error.text);

    AUTO_BUFFER struct buffer request = { 0 }, out = { 0 };
    AUTO_REPLY struct reply reply = { 0 };
    struct invocation patient = *invocation;
    patient.timeout += duration;
    protocol_open_request(&request, "window");
    json_put_string(&request, "container", container);
    json_put_seconds(&request, "duration", duration);
    if (ask_for_one_run(&patient, &request, NO_DESCRIPTOR, &reply) < 0)
        return EXIT_FAILURE;

    struct ipc_trend ipc = compare_ipc(invocation, reply.runs[0].object);
    if (invocation->json)
        put_json(&reply.runs[0], ipc, &out);
    else
        why_report(reply.runs[0].object, ipc, OUTPUT_WIDTH, &out);
    return output_print(&out);
}

const struct command command_why = {
    .name = "why",
    .arguments = "CONTAINER [--duration D] [--json]",
    .summary = "say why a container is slow",
    .description = "Says what held a container back, with the figures behind that and the next step. It\n"
                   "watches a running one from now, and judges an ended one over its whole run.",
    .asks_collector = true,
    .run = run_why,
};
