#include "lib/profile/report.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/profile/pprof.h"
#include "lib/protocol/protocol.h"

#define READABLE_VERSION 1

struct profile_report *profile_report_new(void)
{
    struct profile_report *report = NEW(struct profile_report);
    report->profile = profile_new();
    return report;
}

struct run_time {
    uint64_t from, until;
    uint64_t covered; /* by an annotated profile, which the gaps of continuous ones take nothing from */
    uint64_t missing;
};

struct known_container {
    json_object *labels;
    char name[];
};

static void known_container_free(void *known)
{
    json_object_put(((struct known_container *)known)->labels);
    free(known);
}

void profile_report_free(struct profile_report *report)
{
    if (!report)
        return;
    profile_free(report->profile);
    json_object_put(report->labels);
    free(report->event);
    table_release(&report->run_keys, free);
    table_release(&report->containers, known_container_free);
    warnings_release(&report->warnings);
    free(report);
}

static bool weighs_time(json_object *header)
{
    return text_equal(json_string(header, "unit") ?: "", "nanoseconds");
}

bool profile_report_takes(const struct profile_report *report, json_object *header)
{
    return report->runs == 0 || (text_equal(report->event, json_string(header, "event") ?: "") &&
                                 report->weighs_time == weighs_time(header));
}

static void add_label(json_object *labels, const char *key, const char *value)
{
    if (value && *value)
        json_object_object_add(labels, key, json_object_new_string(value));
}

static json_object *labels_of(json_object *header)
{
    json_object *container = json_member(header, "container", json_type_object);
    json_object *labels = json_object_new_object();
    add_label(labels, "container_name", json_string(container, "name"));
    add_label(labels, "container_id", json_string(container, "id"));
    add_label(labels, "image", json_string(container, "image"));
    add_label(labels, "image_id", json_string(header, "image_id"));

    /* Any user can claim a pod. */
    uint64_t uid = 0;
    json_object *pod = json_unsigned(container, "uid", &uid) && uid == 0
                           ? json_member(container, "pod", json_type_object)
                           : NULL;
    add_label(labels, "namespace", json_string(pod, "namespace"));
    add_label(labels, "pod", json_string(pod, "name"));

    json_object *own = json_member(container, "labels", json_type_object);
    if (!own)
        return labels;
    json_object_object_foreach(own, key, value) {
        AUTO_FREE char *name = must_format("label_%s", key);
        add_label(labels, name, json_object_get_string(value));
    }
    return labels;
}

static void keep_shared_labels(struct profile_report *report, json_object *header)
{
    json_object *labels = labels_of(header);
    if (report->labels) {
        json_object_object_foreach(labels, key, value) {
            if (!json_object_equal(value, json_object_object_get(report->labels, key)))
                json_object_object_del(labels, key);
        }
    }
    json_object_put(report->labels);
    report->labels = labels;
}

static uint64_t add_up(uint64_t sum, uint64_t more)
{
    return sum + MIN(more, INT64_MAX - sum);
}

static void count_run(struct profile_report *report, json_object *header, struct run_time time)
{
    json_object *container = json_member(header, "container", json_type_object);
    uint64_t uid = 0, started = 0;
    json_unsigned(container, "uid", &uid);
    json_time(header, "started", &started);
    AUTO_FREE char *key =
        must_format("%ju %ju %s", (uintmax_t)uid, (uintmax_t)started, json_string(container, "id") ?: "");
    struct run_time *known = table_get(&report->run_keys, key, strlen(key));
    if (known)
        *known = (struct run_time){ MIN(known->from, time.from), MAX(known->until, time.until),
                                    add_up(known->covered, time.covered), 0 };
    else
        table_put(&report->run_keys, key, strlen(key), must_copy(&time, sizeof time));
    report->runs = report->run_keys.count;
}

static void enter_container(struct profile_report *report, json_object *header)
{
    json_object *container = json_member(header, "container", json_type_object);
    uint64_t uid = 0;
    json_unsigned(container, "uid", &uid);
    AUTO_FREE char *key = must_format("%ju %.512s", (uintmax_t)uid, json_string(container, "id") ?: "");
    profile_set_container(report->profile, key);
    if (table_get(&report->containers, key, strlen(key)))
        return;

    json_object *labels = labels_of(header);
    const char *pod = json_string(labels, "pod"), *namespace = json_string(labels, "namespace");
    AUTO_FREE char *name = must_format("%s%s%s%s%s", namespace ?: "", namespace ? "/" : "", pod ?: "",
                                       pod ? "/" : "", json_string(labels, "container_name") ?: "[unknown]");
    struct known_container *known = must_realloc(NULL, 1, sizeof *known + strlen(name) + 1);
    known->labels = labels;
    memcpy(known->name, name, strlen(name) + 1);
    table_put(&report->containers, key, strlen(key), known);
}

static void add_warnings(struct profile_report *report, json_object *header)
{
    json_object *warnings = json_member(header, "warnings", json_type_array);
    if (json_boolean(header, "checkpoint"))
        warnings_add(&report->warnings,
                     "a collector ended, or ran out of room, before it had stored its last samples");
    const char *name = json_string(json_member(header, "container", json_type_object), "name") ?: "";
    for (size_t i = 0; i < json_length(warnings); i++)
        warnings_add(&report->warnings, "%.64s%s%s", report->keeps_containers ? name : "",
                     report->keeps_containers ? ": " : "",
                     json_object_get_string(json_object_array_get_idx(warnings, i)) ?: "");
}

int profile_report_merge(struct profile_report *report, json_object *header, const struct buffer *stacks,
                         struct error *error)
{
    const char *event = json_string(header, "event");
    uint64_t version, frequency, lost, from, until, lost_elsewhere = 0, stack_size = 0;
    if (!json_unsigned(header, "version", &version) || version != READABLE_VERSION)
        return FAIL(error, -EPROTO, "it was written by another version of ociperf: use that one");
    if (!event || !json_string(header, "unit") || !json_unsigned(header, "frequency", &frequency) ||
        frequency == 0 || !json_unsigned(header, "lost", &lost) || !json_time(header, "from", &from) ||
        !json_time(header, "until", &until))
        return FAIL(error, -EBADMSG, "its header is not whole");
    if (!profile_report_takes(report, header))
        return FAIL(error, -EINVAL, "it samples %s, not %s", event, report->event);
    if (report->keeps_containers)
        enter_container(report, header);
    int r = pprof_read_stacks(stacks->data, stacks->length, report->profile, error);
    if (r < 0)
        return r;

    if (report->runs == 0) {
        report->event = must_strdup(event);
        report->weighs_time = weighs_time(header);
        report->is_off_cpu = text_equal(event, PROTOCOL_OFF_CPU);
        report->least_frequency = frequency;
        report->from = from;
    }
    until = MAX(until, from);
    report->least_frequency = MIN(report->least_frequency, frequency);
    report->most_frequency = MAX(report->most_frequency, frequency);
    report->from = MIN(report->from, from);
    report->until = MAX(report->until, until);
    report->sampled_time = add_up(report->sampled_time, until - from);
    report->lost = add_up(report->lost, lost);
    json_unsigned(header, "lost_elsewhere", &lost_elsewhere);
    json_unsigned(header, "stack_size", &stack_size);
    report->lost_in_rings = add_up(report->lost_in_rings, lost - MIN(lost, lost_elsewhere));
    report->stack_size = MAX(report->stack_size, stack_size);
    report->has_running |= json_boolean(header, "running");
    count_run(report, header,
              (struct run_time){ from, until, json_boolean(header, "continuous") ? 0 : until - from, 0 });
    keep_shared_labels(report, header);
    add_warnings(report, header);
    return 0;
}

void profile_report_leave_out(struct profile_report *report, uint64_t from, uint64_t until)
{
    report->sampled_time -= MIN(report->sampled_time, until - MIN(until, MAX(from, report->from)));
    struct table_cursor cursor = { 0 };
    for (struct run_time *run; (run = table_next(&report->run_keys, &cursor));)
        if (MAX(from, run->from) < MIN(until, run->until))
            run->missing = add_up(run->missing, MIN(until, run->until) - MAX(from, run->from));
}

uint64_t profile_report_mean_frequency(const struct profile_report *report)
{
    if (!report->weighs_time || report->is_off_cpu || profile_weight(report->profile) == 0)
        return 0;
    double mean = (double)profile_samples(report->profile) / clock_seconds(profile_weight(report->profile));
    bool is_near =
        mean > 0.95 * (double)report->least_frequency && mean < 1.05 * (double)report->most_frequency;
    return is_near ? 0 : (uint64_t)MIN(mean + 0.5, 1e9);
}

const char *profile_report_title(const struct profile_report *report)
{
    if (report->keeps_containers)
        return "all containers";
    if (report->asked_image)
        return json_string(report->labels, "image") ?: report->asked_image;
    return json_string(report->labels, "container_name") ?: report->asked_container ?: json_string(report->labels, "image") ?: "containers";
}

static const struct known_container *container_of(const struct profile_report *report,
                                                  const struct profile_stack *stack)
{
    return stack->container ? table_get(&report->containers, stack->container, strlen(stack->container))
                            : NULL;
}

json_object *profile_report_labels_of(const struct profile_report *report, const struct profile_stack *stack)
{
    const struct known_container *known = container_of(report, stack);
    return known ? known->labels : NULL;
}

const char *profile_report_container_of(const struct profile_report *report,
                                        const struct profile_stack *stack)
{
    const struct known_container *known = container_of(report, stack);
    return known ? known->name : report->keeps_containers ? "[unknown]" : NULL;
}

static uint64_t time_of(const struct run_time *run)
{
    uint64_t span = run->until - run->from;
    return MAX(span - MIN(span, run->missing), MIN(span, run->covered));
}

/* An image's seconds are those of its containers, however many ran at once and whenever none did. */
double profile_report_divisor(const struct profile_report *side, bool is_by_second)
{
    uint64_t time = side->asked_image ? 0 : side->sampled_time;
    struct table_cursor cursor = { 0 };
    for (const struct run_time *run; side->asked_image && (run = table_next(&side->run_keys, &cursor));)
        time = add_up(time, time_of(run));
    return is_by_second ? clock_seconds(MAX(time, MILLISECOND)) : (double)MAX(side->runs, 1U);
}
