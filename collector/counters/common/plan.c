#include "counters/common/plan.h"

#include "lib/base/macros.h"

_Static_assert(EVENTS_MAX <= sizeof(event_set) * 8, "an event_set has a bit for each event");

static event_set written_group(const struct event_list *events, size_t place)
{
    event_set set = 1U << place;
    for (size_t i = 0; i < events->count; i++)
        if (events->groups[place] != 0 && events->groups[i] == events->groups[place])
            set |= 1U << i;
    return set;
}

static bool is_generic(const struct event *event, uint32_t config)
{
    /* On a hybrid processor the upper half names the PMU. */
    return event->encoding_count > 0 && event->encodings[0].type == PERF_TYPE_HARDWARE &&
           (uint32_t)event->encodings[0].config[0] == config;
}

static bool are_cycles_and_instructions(const struct event *one, const struct event *other)
{
    return is_generic(one, PERF_COUNT_HW_CPU_CYCLES) && is_generic(other, PERF_COUNT_HW_INSTRUCTIONS);
}

static bool form_ratio(const struct event *one, const struct event *other)
{
    return (are_cycles_and_instructions(one, other) || are_cycles_and_instructions(other, one)) &&
           one->exclude_user == other->exclude_user && one->exclude_kernel == other->exclude_kernel &&
           one->encoding_count == other->encoding_count && one->encodings[0].cpus == other->encodings[0].cpus;
}

static event_set ratio_group(const struct event_list *events, size_t place, event_set placed)
{
    for (size_t i = place + 1; i < events->count; i++)
        if (events->groups[i] == 0 && !event_set_has(placed, i) &&
            form_ratio(events->events[place], events->events[i]))
            return 1U << place | 1U << i;
    return 1U << place;
}

struct group_plan group_plan_make(const struct event_list *events, fit_test *fits, void *userdata)
{
    struct group_plan plan = { .count = 1 };
    event_set placed = 0, need_counters = 0;
    for (size_t i = 0; i < events->count; i++)
        need_counters |= (event_set)event_needs_counter(events->events[i]) << i;

    for (size_t i = 0; i < events->count; i++) {
        if (!event_set_has(need_counters & ~placed, i))
            continue;
        bool written = events->groups[i] != 0;
        event_set group = written ? written_group(events, i) : ratio_group(events, i, placed);

        if (event_set_size(group & need_counters) == 1 || fits(events, group & need_counters, userdata))
            plan.groups[plan.count++] = group;
        else if (written)
            plan.unschedulable |= group;
        else
            plan.groups[plan.count++] = group = 1U << i;
        placed |= group;
    }
    for (size_t i = 0; i < events->count; i++)
        if (!event_set_has(placed, i))
            plan.groups[0] |= 1U << i;
    return plan;
}

size_t group_plan_descriptors(const struct group_plan *plan, bool keeps_time)
{
    size_t count = keeps_time && !plan->groups[0];
    for (size_t group = 0; group < plan->count; group++)
        count += event_set_size(plan->groups[group]);
    return count;
}
