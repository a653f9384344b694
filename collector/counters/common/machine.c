#include "counters/common/machine.h"

#include "lib/base/cleanup.h"
#include "lib/kernel/perf_event.h"

#include <string.h>

#define SOFTWARE_DEFAULTS "context-switches,cpu-migrations,page-faults"

static int open_disabled(struct perf_event_attr attr)
{
    attr.disabled = true;
    return perf_event_open_self(&attr);
}

static bool can_count_hardware(uint64_t config)
{
    AUTO_CLOSE int fd =
        open_disabled((struct perf_event_attr){ .type = PERF_TYPE_HARDWARE, .config = config });
    return fd >= 0;
}

int machine_probe(struct machine *machine, struct error *error)
{
    int fd = open_disabled(DUMMY_EVENT_ATTR);
    if (fd < 0)
        return perf_event_explain(fd, error);

    *machine = (struct machine){
        .has_pmu =
            can_count_hardware(PERF_COUNT_HW_CPU_CYCLES) || can_count_hardware(PERF_COUNT_HW_INSTRUCTIONS),
        .warm_fds = { fd },
        .warm_count = 1,
    };
    return online_cpus_update(&machine->cpus, error);
}

void machine_release(struct machine *machine)
{
    online_cpus_release(&machine->cpus);
    table_release(&machine->verdicts, free);
    while (machine->warm_count > 0)
        close_fd(&machine->warm_fds[--machine->warm_count]);
}

const char *machine_default_events(const struct machine *machine)
{
    return machine->has_pmu ? SOFTWARE_DEFAULTS ",cycles,instructions,cache-misses,branch-misses"
                            : SOFTWARE_DEFAULTS;
}

void machine_keep_warm(struct machine *machine, const struct event_list *events)
{
    for (size_t i = 0; i < events->count && machine->warm_count < ARRAY_SIZE(machine->warm_fds); i++) {
        struct perf_event_attr attr;
        int fd = event_attr(events->events[i], -1, &attr) ? open_disabled(attr) : -1;
        if (fd >= 0)
            machine->warm_fds[machine->warm_count++] = fd;
    }
}

static struct perf_event_attr attr_of(const struct event *event, size_t encoding)
{
    struct perf_event_attr attr;
    const struct event one = { .encodings = &event->encodings[encoding],
                               .encoding_count = 1,
                               .exclude_user = event->exclude_user,
                               .exclude_kernel = event->exclude_kernel };
    event_attr(&one, -1, &attr);
    attr.disabled = true;
    return attr;
}

/* -1 if there is none on that kind of core. */
static int open_leader(const struct event *leader, const cpu_set_t *cpus)
{
    for (size_t i = 0; leader && i < leader->encoding_count; i++)
        if (leader->encodings[i].cpus == cpus) {
            int fd = open_disabled(attr_of(leader, i));
            return MAX(fd, -1);
        }
    return -1;
}

int machine_try(const struct event *event, const struct event *leader)
{
    for (size_t i = 0; i < event->encoding_count; i++) {
        struct perf_event_attr attr = attr_of(event, i);
        AUTO_CLOSE int leader_fd = open_leader(leader, event->encodings[i].cpus);
        AUTO_CLOSE int fd = perf_event_open_self_in_group(&attr, leader_fd);
        if (fd < 0)
            return fd;
    }
    return 0;
}

void machine_explain(const struct machine *machine, const struct event *event, int code, struct error *error)
{
    bool has_modifier = event->exclude_user || event->exclude_kernel;

    errno = -code;
    if (code != -ENOENT && code != -EOPNOTSUPP && code != -EINVAL && code != -ENODEV)
        error_format(error, "the kernel refused it: %m");
    else if (!event_needs_counter(event) && has_modifier && code != -ENOENT)
        error_format(error, "the kernel cannot count it for one mode alone: leave out :u and :k");
    else if (!event_needs_counter(event))
        error_format(error, "this kernel does not offer it");
    else if (!machine->has_pmu)
        error_format(error, "this machine has no hardware counters");
    else if (code == -EINVAL && strstr(event->name, "topdown-"))
        error_format(error, "it counts only in a group that slots leads: write {slots,%s}", event->name);
    else if (code == -EINVAL)
        error_format(error, "this machine's PMU cannot count it with these terms and modifiers, or not with "
                            "the rest of its group");
    else
        error_format(error, "this machine's PMU lacks this event; 'ociperf events' lists those that it has");
}
