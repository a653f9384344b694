/* A list of events, on a made-up machine with two kinds of core. */
#include "events/event_list.h"
#include "events/vendor_events.h"
#include "support/fuzz.h"

static struct event_catalog catalog = { .pmu_folder = "pmus", .tracefs_roots = { "tracing" } };

static const char *const machine[][2] = {
    { "pmus/cpu_core/type", "4" },
    { "pmus/cpu_core/cpus", "0-1" },
    { "pmus/cpu_core/format/event", "config:0-7,32-35" },
    { "pmus/cpu_core/format/umask", "config:8-15" },
    { "pmus/cpu_core/format/inv", "config:23" },
    { "pmus/cpu_core/format/ldlat", "config1:0-15" },
    { "pmus/cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3" },
    { "pmus/cpu_core/events/open", "event=0x1,umask=?" },
    { "pmus/cpu_atom/type", "10" },
    { "pmus/cpu_atom/cpus", "2-3" },
    { "pmus/cpu_atom/format/event", "config:0-7" },
    { "pmus/msr/type", "9" },
    { "pmus/msr/format/event", "config:0-63" },
    { "pmus/msr/events/smi", "event=0x04" },
    { "pmus/uncore_imc_0/type", "14" },
    { "pmus/uncore_imc_0/cpumask", "0" },
    { "pmus/kprobe/type", "6" },
    { "tracing/events/sched/sched_switch/id", "316" },
};

static void make_machine(void)
{
    static bool made;
    if (made)
        return;
    made = true;
    vendor_events_prepare();
    for (size_t i = 0; i < ARRAY_SIZE(machine); i++)
        scratch_put(machine[i][0], machine[i][1], strlen(machine[i][1]));
}

/* Gives whether there was no warning. */
static bool parse(const char *text, const struct event_policy *policy, struct event_list *list)
{
    struct warnings warnings = { 0 };
    event_list_parse_in(&catalog, policy, text, list, &warnings);
    check_warnings(&warnings);
    bool whole = warnings.count == 0;
    warnings_release(&warnings);

    CHECK(list->count <= (policy ? policy->most : EVENTS_MAX));
    for (size_t i = 0; i < list->count; i++) {
        const struct event *event = list->events[i];
        CHECK(*event->name && is_text(event->name, EVENT_NAME_MAX + strlen(":uk")));
        CHECK(event->encoding_count >= 1 && event->encoding_count <= CORE_KINDS_MAX);
        CHECK(!event->exclude_user || !event->exclude_kernel);
        for (size_t j = 0; j < i; j++)
            CHECK(!text_equal(event->name, list->events[j]->name));
    }
    return whole;
}

/* The name that is shown can be asked for, and is the same event. A name= is only a label. */
static void check_name(const struct event *event)
{
    AUTO_EVENT_LIST struct event_list again = { 0 };
    struct perf_event_attr first, second;
    if (strlen(event->name) > EVENT_NAME_MAX)
        return;
    CHECK(parse(event->name, NULL, &again) && again.count == 1);
    CHECK(event_attr(event, -1, &first) && event_attr(again.events[0], -1, &second));
    CHECK(first.type == second.type && first.config == second.config && first.config1 == second.config1);
    CHECK(first.exclude_user == second.exclude_user && first.exclude_kernel == second.exclude_kernel);
}

bool fuzz_input(const char *bytes, size_t size)
{
    AUTO_FREE char *text = must_strndup(bytes, size);
    AUTO_EVENT_LIST struct event_list list = { 0 }, allowed = { 0 };
    make_machine();

    bool whole = parse(text, NULL, &list);
    for (size_t i = 0; i < list.count && !strcasestr(text, "name"); i++)
        check_name(list.events[i]);

    if (list.count > 0)
        parse(text, &(struct event_policy){ .patterns = "@software", .most = 2 }, &allowed);
    for (size_t i = 0; i < allowed.count; i++)
        CHECK(!event_needs_counter(allowed.events[i]) && !event_is_tracepoint(allowed.events[i]));
    return whole && list.count > 0;
}
