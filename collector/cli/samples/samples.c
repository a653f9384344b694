#include "cli/common/stream.h"
#include "cli/samples/line.h"
#include "cli/samples/perf_data.h"
#include "lib/base/clock.h"
#include "lib/protocol/protocol.h"
#include "lib/terminal/options.h"
#include "lib/text/json_output.h"
#include "lib/text/parse.h"

#define CONTAINERS_MAX 256

static void pass_through(UNUSED void *context, const char *line, UNUSED json_object *item, struct buffer *out)
{
    buffer_add_text(out, line);
    buffer_add_char(out, '\n');
}

static void describe(UNUSED void *context, UNUSED const char *line, json_object *item, struct buffer *out)
{
    sample_line_add(item, out);
}

static int put_containers(const struct command *command, const struct words *containers,
                          struct buffer *request)
{
    if (containers->count > CONTAINERS_MAX)
        return usage_error(command, "name at most %d containers, or none to follow all", CONTAINERS_MAX);
    if (containers->count == 0)
        return OPTIONS_PARSED;

    json_open_array(request, "containers");
    for (size_t i = 0; i < containers->count; i++) {
        if (!*containers->items[i])
            return usage_error(command, "a CONTAINER is empty: 'ociperf ls' lists the names");
        json_put_string(request, NULL, containers->items[i]);
    }
    json_close_array(request);
    return OPTIONS_PARSED;
}

static int run_samples(struct invocation *invocation)
{
    const struct command *command = invocation->command;
    const char *duration = NULL, *frequency = NULL, *event = NULL, *output = NULL;
    const struct option_spec specs[] = {
        { "duration", 'd', "DURATION", "stop after this long", .value = &duration },
        { "frequency", 'F', "HZ", "samples for each second on a CPU (default 99)", .value = &frequency },
        { "event", 'e', "NAME", "what to sample (default cycles, else cpu-clock)", .value = &event },
        { "output", 'o', "FILE", "write a perf.data file for perf report and perf script", .value = &output },
    };
    AUTO_WORDS struct words containers = { 0 };
    int status = options_parse(invocation, specs, ARRAY_SIZE(specs), &containers);
    if (status != OPTIONS_PARSED)
        return status;

    if (output && invocation->json)
        return usage_error(command, "--output writes perf.data, so it does not go with --json");
    if (output && !*output)
        return usage_error(command, "--output: name a file, such as perf.data");

    struct stream_reader reader = { .take = invocation->json ? pass_through : describe,
                                    .skips_parsing = invocation->json };
    struct error error;
    uint64_t hertz = 0;
    if (duration && parse_duration(duration, MILLISECOND, STREAM_DURATION_MAX, &reader.duration, &error) < 0)
        return usage_error(command, "--duration: %s", error.text);
    if (frequency && parse_number(frequency, 1, STREAM_FREQUENCY_MAX, &hertz, &error) < 0)
        return usage_error(command, "--frequency: %s", error.text);

    AUTO_BUFFER struct buffer request = { 0 };
    protocol_open_request(&request, "samples");
    status = put_containers(command, &containers, &request);
    if (status != OPTIONS_PARSED)
        return status;
    if (duration)
        json_put_seconds(&request, "duration", reader.duration);
    if (frequency)
        json_put_unsigned(&request, "frequency", hertz);
    if (event)
        json_put_string(&request, "event", event);
    if (!output)
        return stream_follow(invocation, &request, &reader);
    json_put_string(&request, "format", "perf");
    return perf_data_record(invocation, &request, reader.duration, output);
}

const struct command command_samples = {
    .name = "samples",
    .arguments = "[CONTAINER]... [--duration D] [--frequency HZ] [--event NAME] [--json | -o FILE]",
    .summary = "stream samples with their container, cgroup and namespaces",
    .description = "Prints a line for each sample of the named containers. With none named it follows all, "
                   "and new ones\n"
                   "from their first instruction. It ends after --duration, when the named containers have "
                   "ended, or on\n"
                   "Ctrl-C, which still prints the last samples.",
    .asks_collector = true,
    .run = run_samples,
};
