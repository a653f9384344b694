#include "storage/state_output.h"

#include "lib/base/memory.h"
#include "lib/model/run_json.h"
#include "lib/text/json_output.h"

#include <zlib.h>

#define CHECKED_AT_ONCE (64 * KIB) /* zlib is much quicker on long pieces */

const struct state_counter state_counters[] = {
    { "counted", offsetof(struct health, registrations[REGISTRATION_COUNTED]) },
    { "adopted", offsetof(struct health, registrations[REGISTRATION_ADOPTED]) },
    { "late", offsetof(struct health, registrations[REGISTRATION_LATE]) },
    { "known", offsetof(struct health, registrations[REGISTRATION_KNOWN]) },
    { "ignored", offsetof(struct health, registrations[REGISTRATION_IGNORED]) },
    { "refused", offsetof(struct health, registrations[REGISTRATION_REFUSED]) },
    { "rejected_requests", offsetof(struct health, rejected_requests) },
    { "samples", offsetof(struct health, samples) },
    { "lost_samples", offsetof(struct health, lost_samples) },
    { "skipped_records", offsetof(struct health, skipped_records) },
    { "write_failures", offsetof(struct health, write_failures) },
    { "cpu_time", offsetof(struct health, cpu_time) },
};
const size_t state_counter_count = ARRAY_SIZE(state_counters);

static void put_if_set(struct buffer *out, const char *key, const char *text)
{
    if (text)
        json_put_string(out, key, text);
}

static void put_key(const struct container *container, struct buffer *out)
{
    json_put_string(out, "id", container->id);
    json_put_string(out, "name", container->name);
    json_put_string(out, "image", container->image);
    json_put_unsigned(out, "uid", container->uid);
}

/* The start of the run's line, up to a comma. */
static char *render_identity(const struct run *run)
{
    const struct container *container = run->container;
    AUTO_BUFFER struct buffer text = { 0 };
    struct buffer *out = &text;

    json_open_object(out, NULL);
    json_put_string(out, "type", "run");
    put_key(container, out);
    put_if_set(out, "image_id", container->image_id);
    put_if_set(out, "pod_name", container->pod_name);
    put_if_set(out, "pod_namespace", container->pod_namespace);
    put_if_set(out, "pod_container", container->pod_container);
    json_put_unsigned(out, "pid", (uint64_t)container->pid);
    json_put_unsigned(out, "cgroup_id", container->cgroup_id);
    json_put_string(out, "cgroup_path", container->cgroup_path);
    namespaces_put_json(container, out);
    labels_put_json(container, out);
    json_put_string(out, "origin", run_origin_names[run->origin]);
    json_put_unsigned(out, "started", run->started);
    json_put_unsigned(out, "steady_started", run->steady_started);
    if (run->command.program)
        command_put_json(&run->command, out);
    put_if_set(out, run->config.has_own_events ? "own_events" : "default_events", run->config.events);
    if (run->config.profile)
        json_put_unsigned(out, "profile", run->config.frequency);
    if (run->config.off_cpu)
        json_put_unsigned(out, "off_cpu", run->config.frequency);
    if (run->config.declines_profile)
        json_put_boolean(out, "declines_profile", true);
    buffer_add_char(out, ',');
    return must_strdup(text.data);
}

static void put_measures(const struct measure_value measures[MEASURE_COUNT], struct buffer *out)
{
    for (enum measure i = 0; i < MEASURE_COUNT; i++)
        if (measures[i].is_known)
            json_put_unsigned(out, state_measure_key(i), measures[i].value);
}

static void put_reasons(const struct run *run, struct buffer *out)
{
    const struct measure_value *measures = run->counts.measures;
    json_open_object(out, "unknown");
    for (enum measure i = 0; i < MEASURE_COUNT; i++)
        if (!measures[i].is_known && measures[i].reason != UNKNOWN_NOT_MEASURED)
            json_put_unsigned(out, measure_specs[i].name, measures[i].reason);
    if (!run->exit.is_known)
        json_put_unsigned(out, "exit", run->exit.reason);
    json_close_object(out);
}

static void put_counts(const struct counts *counts, struct buffer *out)
{
    put_measures(counts->measures, out);
    json_open_array(out, "counts");
    for (size_t i = 0; i < counts->count; i++) {
        const struct count *count = &counts->items[i];
        json_open_array(out, NULL);
        json_put_string(out, NULL, count->event->name);
        json_put_unsigned(out, NULL, count->value);
        json_put_unsigned(out, NULL, count->enabled);
        json_put_unsigned(out, NULL, count->running);
        json_put_unsigned(out, NULL, count->raw);
        put_if_set(out, NULL, count->error);
        json_close_array(out);
    }
    json_close_array(out);
}

static void put_counters(const struct saved_run *saved, struct buffer *out)
{
    json_open_array(out, "counters");
    for (size_t i = 0; i < saved->counter_count; i++) {
        const struct kept_counter *counter = &saved->counters[i];
        json_open_array(out, NULL);
        json_put_unsigned(out, NULL, counter->id);
        json_put_unsigned(out, NULL, (uint64_t)counter->cpu);
        json_put_unsigned(out, NULL, counter->place);
        json_put_unsigned(out, NULL, counter->role);
        if (counter->cpu_epoch)
            json_put_unsigned(out, NULL, counter->cpu_epoch);
        json_close_array(out);
    }
    json_close_array(out);
}

void state_add_run(struct state_lines *lines, const struct saved_run *saved)
{
    const struct run *run = saved->run;
    struct buffer *out = &lines->text;

    if (!run->container->saved_identity)
        run->container->saved_identity = render_identity(run);
    *ARRAY_APPEND(lines->identities, lines->identity_count) = container_ref(run->container);

    json_put_unsigned(out, "serial", run->serial);
    json_put_string(out, "state", run_state_names[run->state]);
    if (run->state != RUN_RUNNING) {
        json_put_unsigned(out, "ended", run->ended);
        json_put_unsigned(out, "steady_ended", run->steady_ended);
    }
    if (run->exit.is_known)
        json_put_unsigned(out, "wait_status", (uint16_t)run->exit.status);
    if (run->exit.was_stopped)
        json_put_boolean(out, "stopped", true);
    put_reasons(run, out);
    put_if_set(out, "error", run->error);
    if (run->quality)
        quality_put_json(run->quality, out);
    if (run->warnings.count > 0)
        warnings_put_json(&run->warnings, out);
    put_counts(&run->counts, out);
    if (run->counts.measures[MEASURE_WAIT].value > 0)
        waits_put_json(&run->waits, 0, CALLER_ROOT, out);
    if (saved->counter_count > 0)
        put_counters(saved, out);
    if (saved->account) {
        json_put_unsigned(out, "account", saved->account);
        json_put_unsigned(out, "account_places", saved->account_places);
    }
    json_close_line(out);
}

void state_add_tally(struct state_lines *lines, const struct saved_tally *tally)
{
    struct buffer *out = &lines->text;

    json_open_object(out, NULL);
    json_put_string(out, "type", tally->of_image ? "image" : "series");
    put_key(tally->key, out);
    json_put_unsigned(out, "runs", tally->runs);
    if (tally->failed_runs)
        json_put_unsigned(out, "failed_runs", tally->failed_runs);
    if (tally->idle_since)
        json_put_unsigned(out, "idle_since", tally->idle_since);
    if (tally->retired.lacks_events)
        json_put_boolean(out, "lacks_events", true);
    put_measures(tally->retired.measures, out);
    json_open_array(out, "totals");
    for (size_t i = 0; i < tally->retired.count; i++) {
        const struct total *total = &tally->retired.items[i];
        json_open_array(out, NULL);
        json_put_string(out, NULL, total->event->name);
        json_put_unsigned(out, NULL, total->value);
        json_put_unsigned(out, NULL, total->enabled);
        json_put_unsigned(out, NULL, total->running);
        json_close_array(out);
    }
    json_close_array(out);
    json_close_line(out);
}

static void put_outages(const struct outages *outages, struct buffer *out)
{
    json_open_array(out, "outages");
    for (size_t i = 0; i < outages->count; i++) {
        json_open_array(out, NULL);
        json_put_unsigned(out, NULL, outages->items[i].from);
        json_put_unsigned(out, NULL, outages->items[i].until);
        json_close_array(out);
    }
    json_close_array(out);
}

void state_put_header(const struct state_lines *lines, const char *boot_id, const struct health *health,
                      struct buffer *out)
{
    json_open_object(out, NULL);
    json_put_unsigned(out, "version", STATE_VERSION);
    json_put_string(out, "boot_id", boot_id);
    json_put_unsigned(out, "last_serial", lines->last_serial);
    json_open_object(out, "clock");
    json_put_unsigned(out, "boot", health->clock.boot);
    json_put_unsigned(out, "boot_on_wall", health->clock.boot_on_wall);
    json_put_unsigned(out, "latest_stamp", health->clock.latest_stamp);
    json_close_object(out);
    json_open_object(out, "counters");
    for (size_t i = 0; i < state_counter_count; i++) {
        uint64_t value;
        memcpy(&value, (const char *)health + state_counters[i].offset, sizeof value);
        json_put_unsigned(out, state_counters[i].name, value);
    }
    json_close_object(out);
    if (health->outages.count > 0)
        put_outages(&health->outages, out);
    json_close_line(out);
}

static uLong checksum_from(const struct buffer *out, size_t start, uLong checksum)
{
    return crc32_z(checksum, (const Bytef *)buffer_text(out) + start, out->length - start);
}

void state_put(const struct buffer *header, const struct state_lines *lines, struct buffer *out,
               struct atomic_file *file)
{
    uLong checksum = 0;
    size_t checked = out->length;
    buffer_add(out, header->data, header->length);

    const char *line = buffer_text(&lines->text);
    for (size_t i = 0; *line; i++) {
        const char *next = strchrnul(line, '\n') + 1;
        if (i < lines->identity_count)
            buffer_add_text(out, lines->identities[i]->saved_identity);
        buffer_add(out, line, (size_t)(next - line));
        if (file && out->length - checked >= CHECKED_AT_ONCE) {
            checksum = checksum_from(out, checked, checksum);
            atomic_file_drain(file);
            checked = out->length;
        }
        line = next;
    }
    checksum = checksum_from(out, checked, checksum);
    buffer_add_format(out, "{\"crc32\":\"%08lx\"}\n", checksum);
}
