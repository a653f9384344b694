#include "cli/common/ask.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/client/run_object.h"
#include "lib/kernel/cgroup_mount.h"
#include "lib/protocol/protocol.h"
#include "lib/terminal/options.h"
#include "lib/terminal/output.h"
#include "lib/text/json_output.h"

static int check_labels(const struct command *command, const struct words *labels)
{
    for (size_t i = 0; i < labels->count; i++) {
        const char *label = labels->items[i];
        size_t key_length = strcspn(label, "=");
        if (key_length == 0 || !label[key_length])
            return usage_error(command, "--label takes KEY=VALUE, such as team=search, not '%s'", label);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strncmp(labels->items[earlier], label, key_length + 1) == 0)
                return usage_error(command, "the label '%.*s' is given twice", (int)key_length, label);
    }
    return OPTIONS_PARSED;
}

static void put_annotations(struct buffer *request, const struct words *events, const char *image,
                            const struct words *labels)
{
    AUTO_BUFFER struct buffer event_list = { 0 };
    for (size_t i = 0; i < events->count; i++)
        buffer_add_format(&event_list, "%s%s", i > 0 ? "," : "", events->items[i]);

    json_open_object(request, "annotations");
    if (events->count > 0)
        json_put_string(request, PROTOCOL_ANNOTATION_PREFIX "events", buffer_text(&event_list));
    if (image)
        json_put_string(request, PROTOCOL_ANNOTATION_PREFIX "image", image);
    for (size_t i = 0; i < labels->count; i++) {
        const char *label = labels->items[i];
        size_t key_length = strcspn(label, "=");
        AUTO_FREE char *key = must_format(PROTOCOL_ANNOTATION_PREFIX "label.%.*s", (int)key_length, label);
        json_put_string(request, key, label + key_length + 1);
    }
    json_close_object(request);
}

static void print_added(json_object *run, struct buffer *out)
{
    json_object *events = json_member(run, "events", json_type_object);
    AUTO_BUFFER struct buffer counted = { 0 };
    const char *warning;

    if (events) {
        json_object_object_foreach(events, name, event) {
            if (json_string(event, "error"))
                log_warning("%s is unknown: %s", name, json_string(event, "error"));
            else
                buffer_add_format(&counted, ", %s", name);
        }
    }
    for (size_t i = 0; (warning = run_list_item(run, "warnings", i)); i++)
        log_warning("%s", warning);
    output_add_line(out, "Counting %s as '%s': CPU time%s",
                    run_text(json_member(run, "cgroup", json_type_object), "path"), run_text(run, "name"),
                    buffer_text(&counted));
}

static int run_add(struct invocation *invocation)
{
    const char *cgroup = NULL, *name = NULL, *image = NULL;
    AUTO_WORDS struct words events = { 0 };
    AUTO_WORDS struct words labels = { 0 };
    const struct option_spec specs[] = {
        { "cgroup", .argument = "PATH", .help = "its directory, or its path as in /proc/PID/cgroup",
          .value = &cgroup },
        { "name", .argument = "NAME", .help = "its name and its id", .value = &name },
        { "events", 'e', .argument = "LIST", .help = "count these instead of the collector's events",
          .values = &events },
        { "image", .argument = "REF", .help = "count it toward this image's totals", .value = &image },
        { "label", .argument = "KEY=VALUE", .help = "a label for its info series; may be repeated",
          .values = &labels },
    };
    int status = options_parse(invocation, specs, ARRAY_SIZE(specs), NULL);
    if (status == OPTIONS_PARSED)
        status = check_labels(invocation->command, &labels);
    if (status != OPTIONS_PARSED)
        return status;
    if (!cgroup || !name)
        return usage_error(invocation->command, "%s is missing", cgroup ? "--name NAME" : "--cgroup PATH");
    if (strlen(name) > PROTOCOL_ID_MAX)
        return usage_error(invocation->command, "--name is longer than %d bytes", PROTOCOL_ID_MAX);

    struct error error;
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int fd = cgroup_open_typed(cgroup, &path, &error);
    if (fd < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }

    AUTO_BUFFER struct buffer request = { 0 };
    protocol_open_request(&request, "add");
    json_put_string(&request, "name", name);
    json_put_string(&request, "cgroup_path", path);
    put_annotations(&request, &events, image, &labels);
    json_put_raw(&request, "descriptors", "[\"cgroup\"]");
    return ask_and_print_run(invocation, &request, fd, print_added);
}

const struct command command_add = {
    .name = "add",
    .arguments = "--cgroup PATH --name NAME [OPTION]...",
    .summary = "count any cgroup, such as a service's",
    .description = "Counts a cgroup and those below it from now on, even while it is empty, until 'ociperf "
                   "remove NAME'.\n"
                   "For example: ociperf add --cgroup /system.slice/nginx.service --name nginx",
    .asks_collector = true,
    .run = run_add,
};
