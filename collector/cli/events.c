#include "cli/common/ask.h"
#include "cli/common/call.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"
#include "lib/terminal/grid.h"
#include "lib/terminal/options.h"
#include "lib/terminal/output.h"
#include "lib/text/json_output.h"
#include "lib/text/parse.h"

static int read_events(const struct invocation *invocation, const char *pattern, json_object *events,
                       struct error *error)
{
    AUTO_BUFFER struct buffer request = { 0 };

    protocol_open_request(&request, "events");
    if (pattern)
        json_put_string(&request, "pattern", pattern);
    int r = call_collect(invocation, &request, "event", events, ask_log_warnings, error);
    if (r == -ETIMEDOUT)
        error_format(
            error, "the collector at %s did not answer within %s: see its log, or wait longer with --timeout",
            invocation->socket, format_duration(invocation->timeout).text);
    return r;
}

static const char *member(json_object *event, const char *key)
{
    return json_string(event, key) ?: "";
}

static void print_json(json_object *events, struct buffer *out)
{
    json_open_array(out, NULL);
    for (size_t i = 0; i < json_length(events); i++) {
        json_object *event = json_object_array_get_idx(events, i);
        json_open_object(out, NULL);
        json_put_string(out, "name", member(event, "name"));
        json_put_string(out, "kind", member(event, "kind"));
        json_put_string(out, "status", member(event, "status"));
        json_put_boolean(out, "allowed", json_boolean(event, "allowed"));
        if (json_string(event, "leader"))
            json_put_string(out, "leader", member(event, "leader"));
        if (json_string(event, "error"))
            json_put_string(out, "error", member(event, "error"));
        json_close_object(out);
    }
    json_close_array(out);
    buffer_add_char(out, '\n');
}

static void print_table(json_object *events, bool shows_all, struct buffer *out)
{
    AUTO(grid) *grid = grid_new("llll", 0);
    size_t tracepoints = 0;
    size_t unavailable = 0;

    grid_cell(grid, "EVENT");
    grid_cell(grid, "KIND");
    grid_cell(grid, "ANNOTATION");
    grid_cell(grid, "COUNTS");
    for (size_t i = 0; i < json_length(events); i++) {
        json_object *event = json_object_array_get_idx(events, i);
        bool listed = text_equal(member(event, "status"), "listed");
        const char *error = json_string(event, "error");
        if (!shows_all && (listed || (error && !text_equal(member(event, "kind"), "hardware")))) {
            ++*(listed ? &tracepoints : &unavailable);
            continue;
        }
        grid_cell(grid, "%s", member(event, "name"));
        grid_cell(grid, "%s", member(event, "kind"));
        grid_cell(grid, "%s", json_boolean(event, "allowed") ? "allowed" : "not allowed");
        if (json_string(event, "leader"))
            grid_cell(grid, "yes, in a group that %s leads", member(event, "leader"));
        else
            grid_cell(grid, "%s%s", error ? "no: " : listed ? "not tried" : "yes", error ?: "");
    }
    grid_render(grid, out);
    if (tracepoints + unavailable > 0)
        buffer_add_format(out,
                          "\nNot shown: %zu tracepoints, and %zu more events that cannot be counted. A "
                          "pattern such as '*' shows them.\n",
                          tracepoints, unavailable);
}

static int run_events(struct invocation *invocation)
{
    AUTO_WORDS struct words operands = { 0 };
    int status = options_parse(invocation, NULL, 0, &operands);
    if (status != OPTIONS_PARSED)
        return status;
    if (operands.count > 1)
        return usage_error(invocation->command, "give one PATTERN, in quotes if it has a '*'");

    const char *pattern = operands.count > 0 && *operands.items[0] ? operands.items[0] : NULL;
    AUTO_JSON json_object *events = json_object_new_array();
    struct error error;
    if (read_events(invocation, pattern, events, &error) < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }

    AUTO_BUFFER struct buffer out = { 0 };
    if (invocation->json)
        print_json(events, &out);
    else if (json_length(events) > 0)
        print_table(events, pattern != NULL, &out);
    else
        log_info("no event's name matches '%s'", pattern ?: "*");
    return output_print(&out);
}

const struct command command_events = {
    .name = "events",
    .arguments = "[PATTERN] [--json]",
    .summary = "list the events that this machine can count",
    .description =
        "The collector tries each event, and says whether io.ociperf.events may ask for it. Tracepoints are\n"
        "listed without being tried. PATTERN is a part of a name, or a shell pattern such as 'sched:*'.",
    .asks_collector = true,
    .run = run_events,
};
