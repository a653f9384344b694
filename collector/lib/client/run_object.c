#include "lib/client/run_object.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/model/run.h"

static const struct {
    const char *mark;
    const char *meaning;
} marks[] = {
    { "late-start", "the container may have run before its counters were open" },
    { "gap", "counting stopped for part of the run" },
    { "multiplexed", "events took turns on the hardware counters, so some values are scaled estimates" },
    { "shared-cgroup", "another container ran in this cgroup, and is in these numbers" },
    { "lost-samples", "some samples were dropped" },
    { "sandboxed",
      "these are the numbers of gVisor's whole sandbox, with its kernel and all its containers" },
};

const char *quality_meaning(const char *mark)
{
    for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
        if (text_equal(marks[i].mark, mark))
            return marks[i].meaning;
    return "the numbers are less than whole, in a way that only a newer ociperf can explain";
}

const char *run_text(json_object *run, const char *key)
{
    return json_string(run, key) ?: "";
}

const char *run_pod_text(json_object *run, const char *key)
{
    return run_text(json_member(run, "pod", json_type_object), key);
}

struct full_name run_full_name(json_object *run)
{
    return naming_full(run_pod_text(run, "namespace"), run_pod_text(run, "name"), run_text(run, "name"));
}

/* The pods of one workload differ in their last letters, so the end gets most of the room. */
struct full_name run_short_name(json_object *run, size_t room)
{
    struct full_name name = naming_full(NULL, run_pod_text(run, "name"), run_text(run, "name"));
    size_t length = strlen(name.text);
    if (length <= room || !*run_pod_text(run, "name"))
        return name;

    size_t head = room / 3, tail = length - (room - head - 1);
    while (head > 0 && (name.text[head] & 0xC0) == 0x80)
        head--;
    while ((name.text[tail] & 0xC0) == 0x80)
        tail++;
    AUTO_FREE char *cut = must_format("%.*s…%s", (int)head, name.text, name.text + tail);
    return naming_full(NULL, NULL, cut);
}

bool run_is_in_namespace(json_object *run, const char *namespace)
{
    uint64_t uid = 0;
    json_unsigned(run, "uid", &uid);
    return !namespace ||
           (text_equal(run_pod_text(run, "namespace"), namespace) && (uid == 0 || uid == geteuid()));
}

const char *run_list_item(json_object *run, const char *key, size_t index)
{
    json_object *list = json_member(run, key, json_type_array);
    if (index >= json_length(list))
        return NULL;
    return json_object_get_string(json_object_array_get_idx(list, index)) ?: "";
}

bool run_measure(json_object *run, enum measure measure, double *ret)
{
    return json_number(run, measure_specs[measure].name, ret);
}

struct figure measure_figure(enum measure measure, double value)
{
    enum measure_unit unit = measure_specs[measure].unit;
    return unit == UNIT_COUNT || value <= 0 ? figure_amount(value)
           : unit == UNIT_SECONDS           ? figure_span(value)
                                            : figure_bytes(value);
}

const char *run_reason(json_object *run, const char *member)
{
    return json_string(json_member(run, "unknown", json_type_object), member);
}

const char *run_measure_reason(json_object *run, enum measure measure)
{
    return run_reason(run, measure_specs[measure].name) ?: measure_reason_text(measure, UNKNOWN_NOT_MEASURED);
}

json_object *run_event(json_object *run, const char *name)
{
    return json_member(json_member(run, "events", json_type_object), name, json_type_object);
}

bool run_event_value(json_object *run, const char *name, uint64_t *ret)
{
    return json_unsigned(run_event(run, name), "value", ret);
}

bool run_companion_value(json_object *run, const char *name, const char *base, double *ret)
{
    /* An event of one PMU, as cpu_core/cache-misses/u, may cover other CPUs and modes than its companion. */
    if (strchr(name, '/'))
        return false;

    AUTO_FREE char *companion = must_format("%s%s", base, strchrnul(name, ':'));
    uint64_t value;
    if (!run_event_value(run, companion, &value) || value == 0)
        return false;
    *ret = (double)value;
    return true;
}

bool run_exit_of(json_object *run, struct shown_exit *ret)
{
    json_object *ending = json_member(run, "exit", json_type_object);
    uint64_t code;
    if (!json_unsigned(ending, "code", &code))
        return false;
    bool was_stopped = json_boolean(ending, "stopped");
    *ret = (struct shown_exit){ (unsigned)code, json_string(ending, "signal"), was_stopped,
                                exit_is_failure((unsigned)code, was_stopped) };
    return true;
}

const char *run_command_text(json_object *run, const char *key)
{
    return json_string(json_member(run, "command", json_type_object), key);
}

bool run_cpus_utilized(json_object *run, double *ret)
{
    double cpu_seconds, elapsed;
    if (!run_measure(run, MEASURE_CPU_TIME, &cpu_seconds) || !run_measure(run, MEASURE_ELAPSED, &elapsed) ||
        elapsed <= 0)
        return false;
    *ret = cpu_seconds / elapsed;
    return true;
}

bool run_is_partial(json_object *run)
{
    const char *mark;
    for (size_t i = 0; (mark = run_list_item(run, "quality", i)); i++)
        if (text_equal(mark, "late-start") || text_equal(mark, "gap"))
            return true;
    return false;
}
