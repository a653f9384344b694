#include "lib/model/run_json.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/kernel/steady_clock.h"
#include "lib/text/json_input.h"
#include "lib/text/json_output.h"

#include <sys/wait.h>

static void put_cgroup(const struct container *container, struct buffer *out)
{
    if (container->cgroup_id == 0) {
        json_put_null(out, "cgroup");
        return;
    }
    json_open_object(out, "cgroup");
    json_put_unsigned(out, "id", container->cgroup_id);
    json_put_string(out, "path", container->cgroup_path);
    json_close_object(out);
}

void namespace_put_json(const char *kind, uint64_t device, uint64_t inode, struct buffer *out)
{
    json_open_object(out, kind);
    json_put_unsigned(out, "dev", device);
    json_put_unsigned(out, "inode", inode);
    json_close_object(out);
}

void namespaces_put_json(const struct container *container, struct buffer *out)
{
    json_open_object(out, "namespaces");
    for (size_t i = 0; i < container->namespace_count; i++) {
        const struct namespace_pair *pair = &container->namespaces[i];
        namespace_put_json(pair->kind, pair->device, pair->inode, out);
    }
    json_close_object(out);
}

void labels_put_json(const struct container *container, struct buffer *out)
{
    json_open_object(out, "labels");
    for (size_t i = 0; i < container->label_count; i++)
        json_put_string(out, container->labels[i].key, container->labels[i].value);
    json_close_object(out);
}

void command_put_json(const struct run_command *command, struct buffer *out)
{
    if (!command->program) {
        json_put_null(out, "command");
        return;
    }
    json_open_object(out, "command");
    json_put_string(out, "program", command->program);
    json_put_string(out, "digest", command->digest);
    json_close_object(out);
}

static void put_exit(const struct run *run, struct buffer *out)
{
    if (run->state == RUN_RUNNING || !run->exit.is_known) {
        json_put_null(out, "exit");
        return;
    }
    int status = run->exit.status;
    char number[16];
    snprintf(number, sizeof number, "%d", WTERMSIG(status));

    json_open_object(out, "exit");
    json_put_unsigned(out, "code", exit_code_of(status));
    json_put_string(out, "signal", WIFSIGNALED(status) ? sigabbrev_np(WTERMSIG(status)) ?: number : NULL);
    json_put_boolean(out, "stopped", run->exit.was_stopped);
    json_close_object(out);
}

/* A running run's elapsed time is not kept, or an idle collector would have a state to save at each interval.
 */
static struct measure_value measure_now(const struct run *run, enum measure measure)
{
    if (measure != MEASURE_ELAPSED || run->state != RUN_RUNNING)
        return run->counts.measures[measure];
    uint64_t now = steady_clock_now();
    return measure_known(now - MIN(now, run->steady_started));
}

static void put_reason(const char *member, const char *reason, size_t *count, struct buffer *out)
{
    if (!reason)
        return;
    if ((*count)++ == 0)
        json_open_object(out, "unknown");
    json_put_string(out, member, reason);
}

static void put_unknown(const struct run *run, struct buffer *out)
{
    size_t count = 0;
    for (enum measure i = 0; i < MEASURE_COUNT; i++) {
        struct measure_value measure = measure_now(run, i);
        if (!measure.is_known)
            put_reason(measure_specs[i].name, measure_reason_text(i, measure.reason), &count, out);
    }
    if (!run->exit.is_known && run->state != RUN_RUNNING)
        put_reason("exit", unknown_reason_texts[run->exit.reason], &count, out);
    if (!run->counts.measures[MEASURE_WAIT].is_known)
        put_reason("delayed_by", unknown_reason_texts[run->counts.measures[MEASURE_WAIT].reason], &count,
                   out);
    if (!run->command.program)
        put_reason("command",
                   run->origin == ORIGIN_ADD ? "an added cgroup has none"
                                             : "the hook did not get it from the bundle's config.json",
                   &count, out);
    if (count > 0)
        json_close_object(out);
}

static void put_counts(const struct run *run, struct buffer *out)
{
    const struct counts *counts = &run->counts;
    for (enum measure i = 0; i < MEASURE_COUNT; i++) {
        const struct measure_spec *spec = &measure_specs[i];
        struct measure_value measure = measure_now(run, i);
        if (!measure.is_known)
            json_put_null(out, spec->name);
        else if (spec->unit == UNIT_SECONDS)
            json_put_seconds(out, spec->name, measure.value);
        else
            json_put_unsigned(out, spec->name, measure.value);
    }

    json_open_object(out, "events");
    for (size_t i = 0; i < counts->count; i++) {
        const struct count *count = &counts->items[i];
        const char *unknown = count_unknown_reason(count);

        json_open_object(out, count->event->name);
        if (unknown) {
            json_put_null(out, "value");
            json_put_string(out, "error", unknown);
        } else {
            json_put_unsigned(out, "value", count->value);
            json_put_unsigned(out, "raw", count->raw);
            json_put_fixed(out, "running_ratio", running_ratio(count->running, count->enabled),
                           RATIO_DECIMALS);
        }
        json_close_object(out);
    }
    json_close_object(out);
}

void quality_put_json(unsigned quality, struct buffer *out)
{
    json_open_array(out, "quality");
    for (enum quality_mark mark = 0; mark < QUALITY_MARK_COUNT; mark++)
        if (quality_has(quality, mark))
            json_put_string(out, NULL, quality_mark_names[mark]);
    json_close_array(out);
}

static void put_time(uint64_t time, struct buffer *out, const char *key)
{
    if (time == 0)
        json_put_null(out, key);
    else
        json_put_fixed(out, key, time / 1000, 6);
}

void run_put_json(const struct run *run, struct caller viewer, struct buffer *out, const char *key)
{
    const struct container *container = run->container;

    json_open_object(out, key);
    json_put_string(out, "id", container->id);
    json_put_string(out, "name", container->name);
    json_put_string(out, "image", container->image);
    json_put_string(out, "image_id", container->image_id);
    json_put_unsigned(out, "uid", container->uid);
    json_put_string(out, "state", run_state_names[run->state]);
    if (run->error)
        json_put_string(out, "error", run->error);
    json_put_string(out, "origin", run_origin_names[run->origin]);
    if (container->pid > 0)
        json_put_unsigned(out, "pid", (uint64_t)container->pid);
    else
        json_put_null(out, "pid");
    put_cgroup(container, out);
    namespaces_put_json(container, out);
    if (container->pod_name)
        pod_put_json(container, out);
    else
        json_put_null(out, "pod");
    labels_put_json(container, out);
    put_time(run->started, out, "started");
    put_time(run->ended, out, "ended");
    command_put_json(&run->command, out);
    put_exit(run, out);
    put_counts(run, out);
    if (run->counts.measures[MEASURE_WAIT].is_known)
        waits_put_json(&run->waits, run->counts.measures[MEASURE_WAIT].value, viewer, out);
    else
        json_put_null(out, "delayed_by");

    if (run->config.profile)
        json_put_boolean(out, "profiled", true);
    quality_put_json(run->quality, out);
    warnings_put_json(&run->warnings, out);
    put_unknown(run, out); /* last, for run_json_complete */
    json_close_object(out);
}

static void add_if_absent(json_object *run, const char *member, struct buffer *out, struct buffer *reasons)
{
    if (json_object_object_get_ex(run, member, NULL))
        return;
    json_put_null(out, member);
    json_put_string(reasons, member, unknown_reason_texts[UNKNOWN_NOT_MEASURED]);
}

/* Copies the stored text up to `end`, with its `delayed_by` made anew if some neighbour may be hidden. */
static void copy_for_viewer(const char *stored, const char *end, json_object *run, struct caller viewer,
                            struct buffer *out)
{
    /* No string has a bare quote in it, and no label or event is a list. */
    const char *start = viewer.sees_all ? NULL : strstr(stored, ",\"delayed_by\":[");
    const char *rest = start ? strstr(start, ",\"profiled\":") ?: strstr(start, ",\"quality\":[") : NULL;
    double seconds = 0;
    if (rest && rest < end && json_number(run, "cpu_wait_seconds", &seconds) && seconds >= 0 &&
        seconds < clock_seconds(INT64_MAX)) {
        struct waits waits = waits_from_json(json_object_object_get(run, "delayed_by"));
        buffer_add(out, stored, (size_t)(start - stored));
        waits_put_json(&waits, (uint64_t)(seconds * (double)SECOND + 0.5), viewer, out);
        waits_release(&waits);
        stored = rest;
    }
    buffer_add(out, stored, (size_t)(end - stored));
}

/* The stored text stays as it is, up to its `unknown`, which is made anew. */
char *run_json_complete(const char *stored, struct caller viewer)
{
    AUTO_JSON json_object *run = NULL;
    struct error error;
    if (json_parse(stored, strlen(stored), json_type_object, &run, &error) < 0)
        return must_strdup(stored);

    AUTO_BUFFER struct buffer out = { 0 }, reasons = { 0 };
    const char *end = strrchr(stored, '}');
    json_object *unknown = json_member(run, "unknown", json_type_object);
    json_open_object(&reasons, NULL);
    if (unknown) {
        for (const char *at = stored; (at = strstr(at, ",\"unknown\":{")); at++)
            end = at;
        json_object_object_foreach(unknown, member, reason)
            json_put_string(&reasons, member, json_object_get_string(reason));
    }
    copy_for_viewer(stored, end, run, viewer, &out);

    add_if_absent(run, "command", &out, &reasons);
    add_if_absent(run, "exit", &out, &reasons);
    add_if_absent(run, "delayed_by", &out, &reasons);
    for (enum measure i = 0; i < MEASURE_COUNT; i++) {
        double started, ended;
        if (i == MEASURE_ELAPSED && !json_object_object_get_ex(run, measure_specs[i].name, NULL) &&
            json_number(run, "started", &started) && json_number(run, "ended", &ended) && ended >= started &&
            ended - started < clock_seconds(INT64_MAX))
            json_put_fixed(&out, measure_specs[i].name, (uint64_t)((ended - started) * 1e6 + 0.5), 6);
        else
            add_if_absent(run, measure_specs[i].name, &out, &reasons);
    }
    json_close_object(&reasons);
    if (!text_equal(reasons.data, "{}"))
        json_put_raw(&out, "unknown", reasons.data);
    json_close_object(&out);
    return buffer_take(&out);
}
