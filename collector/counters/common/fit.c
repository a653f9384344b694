#include "counters/common/fit.h"

#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/kernel/perf_event.h"

#include <sched.h>
#include <sys/ioctl.h>

/* Pinned counters come and go, as when the NMI watchdog is turned off. */
#define VERDICT_LIFE (60 * SECOND)
#define VERDICTS_MAX 256

static bool opens_alone(struct perf_event_attr attr)
{
    attr.disabled = true;
    AUTO_CLOSE int fd = perf_event_open_self(&attr);
    return fd >= 0;
}

/*
 * Tries the group on the collector itself, where it takes no counter from a container. A pinned group does
 * not wait for a turn: it runs at once, or reading it gives nothing.
 */
static bool runs_here(const struct event_list *events, event_set members, int cpu)
{
    int fds[EVENTS_MAX];
    size_t count = 0;
    bool fits = true;

    for (size_t i = 0; i < events->count && fits; i++) {
        struct perf_event_attr attr;
        if (!event_set_has(members, i) || !event_attr(events->events[i], cpu, &attr))
            continue;
        attr.disabled = attr.pinned = count == 0;
        int fd = perf_event_open_self_in_group(&attr, count > 0 ? fds[0] : -1);
        if (fd >= 0)
            fds[count++] = fd;
        else if (count > 0 && (fd == -EINVAL || fd == -ENOSPC))
            fits = !opens_alone(attr);
    }

    uint64_t value;
    if (fits && count > 1 && ioctl(fds[0], PERF_EVENT_IOC_ENABLE, 0) == 0)
        fits = read(fds[0], &value, sizeof value) != 0;
    while (count > 0)
        close_fd(&fds[--count]);
    return fits;
}

/* Gives true for a CPU that the collector may not use. */
static bool runs_on(const struct event_list *events, event_set members, int cpu)
{
    cpu_set_t before, only;
    CPU_ZERO(&only);
    CPU_SET((size_t)cpu, &only);
    if (sched_getaffinity(0, sizeof before, &before) < 0 || sched_setaffinity(0, sizeof only, &only) < 0)
        return true;
    bool fits = runs_here(events, members, cpu);
    sched_setaffinity(0, sizeof before, &before);
    return fits;
}

static bool same_kind(const struct event_list *events, event_set members, int cpu, int other_cpu)
{
    for (size_t i = 0; i < events->count; i++) {
        struct perf_event_attr one = { 0 }, other = { 0 };
        if (event_set_has(members, i) &&
            (event_attr(events->events[i], cpu, &one) != event_attr(events->events[i], other_cpu, &other) ||
             one.type != other.type || one.config != other.config))
            return false;
    }
    return true;
}

static bool runs_on_each_kind(const struct online_cpus *cpus, const struct event_list *events,
                              event_set members)
{
    int tried[CORE_KINDS_MAX] = { sched_getcpu() };
    size_t kinds = 1;
    bool fits = runs_here(events, members, tried[0]);

    for (size_t i = 0; i < cpus->count && fits && kinds < CORE_KINDS_MAX; i++) {
        bool is_new = true;
        for (size_t kind = 0; kind < kinds; kind++)
            is_new &= !same_kind(events, members, cpus->cpus[i].number, tried[kind]);
        if (is_new) {
            tried[kinds] = cpus->cpus[i].number;
            fits = runs_on(events, members, tried[kinds++]);
        }
    }
    return fits;
}

static bool fits_machine(const struct event_list *events, event_set members, void *userdata)
{
    struct machine *machine = userdata;
    uint64_t now = clock_monotonic();
    if (now >= machine->verdicts_expire || machine->verdicts.count >= VERDICTS_MAX) {
        table_release(&machine->verdicts, free);
        machine->verdicts_expire = now + VERDICT_LIFE;
    }

    /* A name alone would not do: name= gives any event any name. */
    AUTO_BUFFER struct buffer names = { 0 };
    for (size_t i = 0; i < events->count; i++) {
        struct perf_event_attr attr;
        if (event_set_has(members, i) && event_attr(events->events[i], -1, &attr))
            buffer_add_format(&names, "%s %u %llx %llx %llx\n", events->events[i]->name, attr.type,
                              attr.config, attr.config1, attr.config2);
    }

    bool *verdict = table_get(&machine->verdicts, names.data, names.length);
    if (!verdict) {
        verdict = NEW(bool);
        *verdict = runs_on_each_kind(&machine->cpus, events, members);
        table_put(&machine->verdicts, names.data, names.length, verdict);
    }
    return *verdict;
}

struct group_plan group_plan_fit(struct machine *machine, const struct event_list *events)
{
    return group_plan_make(events, fits_machine, machine);
}
