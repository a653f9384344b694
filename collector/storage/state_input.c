#include "storage/state_input.h"

#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"
#include "lib/text/json_input.h"
#include "storage/state_output.h"

#include <zlib.h>

#define TRAILER_SIZE (sizeof "{\"crc32\":\"01234567\"}\n" - 1)
#define TEXT_MAX (8 * KIB)
#define NAMESPACES_MAX 16

struct parser {
    struct saved_state state;
    struct table events; /* by name, as most runs have the same */
    const char *fault;   /* the first member that is wrong */
};

static bool require(struct parser *parser, bool holds, const char *what)
{
    if (!holds && !parser->fault)
        parser->fault = what;
    return holds;
}

static json_object *item(json_object *array, size_t index)
{
    return index < json_length(array) ? json_object_array_get_idx(array, index) : NULL;
}

static uint64_t number_of(struct parser *parser, json_object *value, uint64_t most, const char *what)
{
    bool fits = json_object_is_type(value, json_type_int) && json_object_get_int64(value) >= 0 &&
                json_object_get_uint64(value) <= most;
    return require(parser, fits, what) ? json_object_get_uint64(value) : 0;
}

static uint64_t number(struct parser *parser, json_object *object, const char *key, uint64_t most)
{
    return number_of(parser, json_object_object_get(object, key), most, key);
}

/* NULL unless it is a string. It is cut to the limit that held when it was first taken. */
static char *text_of(json_object *value, size_t limit)
{
    if (!json_object_is_type(value, json_type_string))
        return NULL;
    return text_valid_copy(json_object_get_string(value), (size_t)json_object_get_string_len(value), limit);
}

static char *optional_text(json_object *object, const char *key, size_t limit)
{
    return text_of(json_object_object_get(object, key), limit);
}

static char *text(struct parser *parser, json_object *object, const char *key, size_t limit)
{
    char *found = optional_text(object, key, limit);
    require(parser, found, key);
    return found ?: must_strdup("");
}

static unsigned choice(struct parser *parser, json_object *value, const char *const *names, unsigned count,
                       const char *what)
{
    for (unsigned i = 0; i < count; i++)
        if (json_object_is_type(value, json_type_string) &&
            text_equal(json_object_get_string(value), names[i]))
            return i;
    require(parser, false, what);
    return 0;
}

static size_t list_length(struct parser *parser, json_object *list, size_t most, const char *what)
{
    return require(parser, json_length(list) <= most, what) ? json_length(list) : 0;
}

static struct total read_total(struct parser *parser, json_object *row)
{
    AUTO_FREE char *found = text_of(item(row, 0), TEXT_MAX);
    require(parser, found && *found, "an event's name");
    const char *name = found && *found ? found : "?";
    struct event *event = table_get(&parser->events, name, strlen(name));
    if (!event)
        table_put(&parser->events, name, strlen(name), event = event_new(name));
    return (struct total){ event_ref(event), number_of(parser, item(row, 1), UINT64_MAX, "a count"),
                           number_of(parser, item(row, 2), UINT64_MAX, "a count"),
                           number_of(parser, item(row, 3), UINT64_MAX, "a count") };
}

static struct container *read_key(struct parser *parser, json_object *line)
{
    struct container *container = NEW(struct container);
    container->id = text(parser, line, "id", PROTOCOL_ID_MAX);
    container->name = text(parser, line, "name", PROTOCOL_NAME_MAX);
    container->image = text(parser, line, "image", PROTOCOL_IMAGE_MAX);
    container->uid = (uid_t)number(parser, line, "uid", UINT32_MAX);
    return container;
}

static void read_namespaces(struct parser *parser, json_object *namespaces, struct container *container)
{
    if (!require(parser, namespaces && json_object_object_length(namespaces) <= NAMESPACES_MAX, "namespaces"))
        return;
    json_object_object_foreach(namespaces, kind, value) {
        size_t length = strspn(kind, "abcdefghijklmnopqrstuvwxyz_");
        if (!require(parser, length > 0 && length <= NAMESPACE_KIND_MAX && !kind[length], "namespaces"))
            return;
        struct namespace_pair pair = { .device = number(parser, value, "dev", UINT64_MAX),
                                       .inode = number(parser, value, "inode", UINT64_MAX) };
        memcpy(pair.kind, kind, length);
        *ARRAY_APPEND(container->namespaces, container->namespace_count) = pair;
    }
}

static void read_labels(struct parser *parser, json_object *labels, struct container *container)
{
    if (!require(parser, labels && json_object_object_length(labels) <= LABELS_MAX, "labels"))
        return;
    json_object_object_foreach(labels, key, value) {
        struct label label = { .key = text_valid_copy(key, strlen(key), TEXT_MAX),
                               .value = text_of(value, LABEL_VALUE_MAX) };
        label.metric_name = label_metric_name(label.key);
        require(parser, *label.key && label.value, "labels");
        for (size_t i = 0; i < container->label_count; i++)
            require(parser, !text_equal(container->labels[i].metric_name, label.metric_name), "labels");
        *ARRAY_APPEND(container->labels, container->label_count) = label;
    }
}

static struct container *read_container(struct parser *parser, json_object *line)
{
    struct container *container = read_key(parser, line);
    require(parser, *container->id, "id");
    require(parser, *container->name, "name");
    container->image_id = optional_text(line, "image_id", PROTOCOL_IMAGE_MAX);
    container->pod_name = optional_text(line, "pod_name", PROTOCOL_NAME_MAX);
    container->pod_namespace = optional_text(line, "pod_namespace", PROTOCOL_NAME_MAX);
    container->pod_container = optional_text(line, "pod_container", PROTOCOL_NAME_MAX);
    container->pid = (pid_t)number(parser, line, "pid", INT32_MAX);
    container->cgroup_id = number(parser, line, "cgroup_id", UINT64_MAX);
    container->cgroup_path = text(parser, line, "cgroup_path", PROTOCOL_PATH_MAX);
    read_namespaces(parser, json_member(line, "namespaces", json_type_object), container);
    read_labels(parser, json_member(line, "labels", json_type_object), container);
    return container;
}

/* What the line lacks is unknown, and a reason that this collector does not have is "not measured". */
static enum unknown_reason read_reason(json_object *line, const char *name)
{
    uint64_t reason;
    return json_unsigned(json_member(line, "unknown", json_type_object), name, &reason) &&
                   reason < UNKNOWN_REASON_COUNT
               ? (enum unknown_reason)reason
               : UNKNOWN_NOT_MEASURED;
}

static void read_measures(json_object *line, struct measure_value measures[MEASURE_COUNT])
{
    for (enum measure i = 0; i < MEASURE_COUNT; i++) {
        measures[i].is_known = json_unsigned(line, state_measure_key(i), &measures[i].value);
        measures[i].reason = read_reason(line, measure_specs[i].name);
    }
}

static void read_counts(struct parser *parser, json_object *line, struct counts *counts)
{
    json_object *rows = json_object_object_get(line, "counts");
    read_measures(line, counts->measures);
    counts->count = list_length(parser, rows, EVENTS_MAX, "counts");
    counts->items = NEW_ARRAY(struct count, counts->count);
    for (size_t i = 0; i < counts->count; i++) {
        json_object *row = item(rows, i);
        struct total total = read_total(parser, row);
        counts->items[i] = (struct count){
            .event = total.event,
            .value = total.value,
            .enabled = total.enabled,
            .running = total.running,
            .raw = number_of(parser, item(row, 4), UINT64_MAX, "a count"),
            .error = text_of(item(row, 5), TEXT_MAX),
        };
    }
}

static void read_counters(struct parser *parser, json_object *rows, struct saved_run *saved)
{
    for (size_t i = 0, members = 0; i < json_length(rows); i++) {
        json_object *row = item(rows, i);
        struct kept_counter counter = {
            .id = number_of(parser, item(row, 0), UINT64_MAX, "counters"),
            .cpu = (int)number_of(parser, item(row, 1), INT32_MAX, "counters"),
            .place = (uint8_t)number_of(parser, item(row, 2), UINT8_MAX, "counters"),
            .role = (enum counter_role)number_of(parser, item(row, 3), COUNTER_ROLE_COUNT - 1, "counters"),
            .cpu_epoch = item(row, 4) ? number_of(parser, item(row, 4), UINT64_MAX, "counters") : 0,
            .fd = -1,
        };
        members = counter.role == COUNTER_MEMBER ? members + 1 : 1;
        require(parser, members <= EVENTS_MAX && (i > 0 || counter.role != COUNTER_MEMBER), "counters");
        require(parser, counter.place < saved->run->counts.count || counter.place == UINT8_MAX, "counters");
        *ARRAY_APPEND(saved->counters, saved->counter_count) = counter;
    }
}

/* Release 0.1.0 had only the wall clock, from which the steady one starts. */
static void read_steady_times(struct parser *parser, json_object *line, struct run *run)
{
    if (json_object_object_get(line, "steady_started")) {
        run->steady_started = number(parser, line, "steady_started", INT64_MAX);
        run->steady_ended = run->state == RUN_RUNNING ? 0 : number(parser, line, "steady_ended", INT64_MAX);
        return;
    }
    run->steady_started = run->started;
    run->steady_ended = run->ended;
    if (run->state == RUN_ENDED)
        run->counts.measures[MEASURE_ELAPSED] = measure_known(run->ended - MIN(run->ended, run->started));
}

static void read_command(struct parser *parser, json_object *command, struct run *run)
{
    if (!command)
        return;
    AUTO_FREE char *digest = text(parser, command, "digest", COMMAND_DIGEST_DIGITS);
    stpcpy(run->command.digest, digest);
    run->command.program = text(parser, command, "program", COMMAND_PROGRAM_MAX);
}

static struct run_exit read_exit(struct parser *parser, json_object *line)
{
    bool is_known = json_object_object_get(line, "wait_status");
    return (struct run_exit){
        .is_known = is_known,
        .status = is_known ? (int)number(parser, line, "wait_status", UINT16_MAX) : 0,
        .was_stopped = json_boolean(line, "stopped"),
        .reason = read_reason(line, "exit"),
    };
}

static void read_run(struct parser *parser, json_object *line)
{
    struct saved_state *state = &parser->state;
    uint64_t previous = state->run_count > 0 ? state->runs[state->run_count - 1].run->serial : 0;
    struct run *run = NEW(struct run);
    struct saved_run *saved = ARRAY_APPEND(state->runs, state->run_count);
    *saved = (struct saved_run){ .run = run };

    run->container = read_container(parser, line);
    run->serial = number(parser, line, "serial", state->last_serial);
    require(parser, run->serial > previous, "serial");
    run->origin =
        choice(parser, json_object_object_get(line, "origin"), run_origin_names, ORIGIN_COUNT, "origin");
    run->state =
        choice(parser, json_object_object_get(line, "state"), run_state_names, RUN_STATE_COUNT, "state");
    run->started = number(parser, line, "started", INT64_MAX);
    run->ended = run->state == RUN_RUNNING ? 0 : number(parser, line, "ended", INT64_MAX);
    run->error = run->state == RUN_REFUSED ? text(parser, line, "error", TEXT_MAX) : NULL;
    run->config.has_own_events = json_string(line, "own_events");
    run->config.events =
        optional_text(line, run->config.has_own_events ? "own_events" : "default_events", TEXT_MAX);
    run->config.profile = json_unsigned(line, "profile", &run->config.frequency);
    run->config.off_cpu = json_unsigned(line, "off_cpu", &run->config.frequency);
    run->config.declines_profile = json_boolean(line, "declines_profile");

    json_object *marks = json_object_object_get(line, "quality");
    for (size_t i = 0; i < json_length(marks); i++)
        run_mark(run, choice(parser, item(marks, i), quality_mark_names, QUALITY_MARK_COUNT, "quality"));
    json_object *warnings = json_object_object_get(line, "warnings");
    for (size_t i = 0; i < list_length(parser, warnings, WARNINGS_MAX, "warnings"); i++)
        warnings_add(&run->warnings, "%s", json_object_get_string(item(warnings, i)) ?: "");
    read_counts(parser, line, &run->counts);
    read_steady_times(parser, line, run);
    read_command(parser, json_member(line, "command", json_type_object), run);
    run->exit = read_exit(parser, line);
    run->waits = waits_from_json(json_object_object_get(line, "delayed_by"));
    read_counters(parser, json_object_object_get(line, "counters"), saved);
    if (json_object_object_get(line, "account")) {
        saved->account = (uint32_t)number(parser, line, "account", UINT32_MAX);
        saved->account_places = (uint32_t)number(parser, line, "account_places", UINT32_MAX);
    }
}

static void read_tally(struct parser *parser, json_object *line, bool of_image)
{
    struct saved_tally tally = {
        .of_image = of_image,
        .key = read_key(parser, line),
        .runs = number(parser, line, "runs", INT64_MAX),
        .retired.lacks_events = json_boolean(line, "lacks_events"),
    };
    json_unsigned(line, "failed_runs", &tally.failed_runs);
    json_unsigned(line, "idle_since", &tally.idle_since);
    read_measures(line, tally.retired.measures);
    json_object *rows = json_object_object_get(line, "totals");
    for (size_t i = 0; i < list_length(parser, rows, TOTALS_EVENTS_MAX, "totals"); i++)
        *ARRAY_APPEND(tally.retired.items, tally.retired.count) = read_total(parser, item(rows, i));
    tally.retired.capacity = tally.retired.count;
    *ARRAY_APPEND(parser->state.tallies, parser->state.tally_count) = tally;
}

static void read_header(struct parser *parser, json_object *line)
{
    parser->state.boot_id = text(parser, line, "boot_id", TEXT_MAX);
    parser->state.last_serial = number(parser, line, "last_serial", INT64_MAX);
    json_object *clock = json_member(line, "clock", json_type_object);
    if (clock)
        parser->state.health.clock =
            (struct steady_anchor){ number(parser, clock, "boot", INT64_MAX),
                                    number(parser, clock, "boot_on_wall", INT64_MAX),
                                    number(parser, clock, "latest_stamp", INT64_MAX) };
    for (size_t i = 0; i < state_counter_count; i++) {
        uint64_t value = 0;
        json_unsigned(json_member(line, "counters", json_type_object), state_counters[i].name, &value);
        memcpy((char *)&parser->state.health + state_counters[i].offset, &value, sizeof value);
    }
    json_object *outages = json_object_object_get(line, "outages");
    for (size_t i = 0; i < list_length(parser, outages, OUTAGES_MAX, "outages"); i++) {
        uint64_t from = number_of(parser, item(item(outages, i), 0), INT64_MAX, "outages");
        outages_add(&parser->state.health.outages, from,
                    number_of(parser, item(item(outages, i), 1), INT64_MAX, "outages"));
    }
}

static void read_line(struct parser *parser, json_object *line)
{
    const char *type = json_string(line, "type") ?: "";
    if (text_equal(type, "run"))
        read_run(parser, line);
    else if (require(parser, text_equal(type, "image") || text_equal(type, "series"), "type"))
        read_tally(parser, line, text_equal(type, "image"));
}

static int next_line(const char **at, const char *end, json_object **ret, struct error *error)
{
    const char *start = *at;
    const char *newline =
        start < end ? memchr(start, '\n', MIN((size_t)(end - start), STATE_LINE_MAX)) : NULL;
    if (!newline)
        return FAIL(error, -EBADMSG, "a line is cut short or too long");
    *at = newline + 1;
    return json_parse(start, (size_t)(newline - start), json_type_object, ret, error);
}

static bool has_right_checksum(const char *bytes, size_t length)
{
    if (length < TRAILER_SIZE)
        return false;
    size_t checked = length - TRAILER_SIZE;
    AUTO_FREE char *trailer =
        must_format("{\"crc32\":\"%08lx\"}\n", crc32_z(0, (const Bytef *)bytes, checked));
    return memcmp(bytes + checked, trailer, TRAILER_SIZE) == 0;
}

static int parse(struct parser *parser, const char *bytes, size_t length, struct error *error)
{
    const char *at = bytes;
    AUTO_JSON json_object *header = NULL;
    uint64_t version = 0;
    if (next_line(&at, bytes + length, &header, error) < 0 || !json_unsigned(header, "version", &version) ||
        version == 0)
        return FAIL(error, -EBADMSG, "its first line does not give a version");
    if (version > STATE_VERSION)
        return FAIL(error, -EPROTONOSUPPORT, "it has format %ju, and this collector reads up to %d",
                    (uintmax_t)version, STATE_VERSION);
    if (!has_right_checksum(bytes, length))
        return FAIL(error, -EBADMSG, "it is cut short or changed, as its checksum shows");

    read_header(parser, header);
    size_t line_number = 1;
    for (const char *end = bytes + length - TRAILER_SIZE; at < end && !parser->fault; line_number++) {
        AUTO_JSON json_object *line = NULL;
        if (next_line(&at, end, &line, error) < 0) {
            error_prefix(error, "line %zu", line_number + 1);
            return -EBADMSG;
        }
        read_line(parser, line);
    }
    return parser->fault ? FAIL(error, -EBADMSG, "line %zu: '%s' is wrong", line_number, parser->fault) : 0;
}

static void drop_event(void *event)
{
    event_unref(event);
}

int saved_state_parse(const char *bytes, size_t length, struct saved_state *ret, struct error *error)
{
    struct parser parser = { 0 };
    int r = parse(&parser, bytes, length, error);
    table_release(&parser.events, drop_event);
    if (r < 0)
        saved_state_release(&parser.state);
    *ret = parser.state;
    return r;
}
