#include "counters/group.h"

#include "counters/common/scaling.h"
#include "lib/base/memory.h"
#include "lib/kernel/perf_event.h"

#include <stddef.h>

struct member {
    uint64_t value; /* at the last read */
    int fd;
    uint8_t place;
};

struct counter_group {
    struct group_clock clock;
    int cpu;
    uint8_t size;
    bool keeps_time;
    struct member members[];
};

struct group_reading {
    uint64_t size;
    uint64_t enabled;
    uint64_t running;
    uint64_t values[EVENTS_MAX];
};

struct counter_group *counter_group_new(int cpu, size_t capacity, bool keeps_time)
{
    struct counter_group *group = must_calloc(1, sizeof *group + capacity * sizeof(struct member));
    group->cpu = cpu;
    group->keeps_time = keeps_time;
    return group;
}

void counter_group_free(struct counter_group *group)
{
    /* The leader goes last: without it the kernel would first make each member a group of its own. */
    while (group->size > 0)
        close_fd(&group->members[--group->size].fd);
    free(group);
}

int counter_group_add(struct counter_group *group, int cgroup_fd, struct perf_event_attr attr, uint8_t place)
{
    /* With the group's format a sibling would give its leader's value, even once the group is dissolved. */
    if (group->size == 0)
        attr.read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    int fd =
        perf_event_open_cgroup(&attr, cgroup_fd, group->cpu, group->size > 0 ? group->members[0].fd : -1);
    if (fd < 0)
        return fd;
    group->members[group->size++] = (struct member){ .fd = fd, .place = place };
    return 0;
}

size_t counter_group_size(const struct counter_group *group)
{
    return group->size;
}

uint64_t counter_group_time(const struct counter_group *group)
{
    return group->keeps_time ? group->clock.enabled : 0;
}

int counter_group_last_fd(const struct counter_group *group)
{
    return group->members[group->size - 1].fd;
}

static void read_siblings_singly(const struct counter_group *group, struct group_reading *reading)
{
    for (size_t i = 1; i < group->size; i++)
        if (read(group->members[i].fd, &reading->values[i], sizeof(uint64_t)) != sizeof(uint64_t))
            reading->values[i] = group->members[i].value;
}

int counter_group_read(struct counter_group *group, struct counts *counts)
{
    struct group_reading reading;
    ssize_t size = read(group->members[0].fd, &reading, sizeof reading);
    if (size < 0)
        return -errno;
    if ((size_t)size < offsetof(struct group_reading, values) + sizeof(uint64_t))
        return -ENODEV;
    bool dissolved = reading.size != group->size;
    if (dissolved)
        read_siblings_singly(group, &reading);

    struct interval interval = group_clock_advance(&group->clock, reading.enabled,
                                                   group->keeps_time ? reading.enabled : reading.running);

    for (size_t i = 0; i < group->size; i++) {
        struct member *member = &group->members[i];
        if (member->place == NO_COUNT)
            continue;
        uint64_t value = MAX(reading.values[i], member->value);
        count_add_interval(&counts->items[member->place], value - member->value, &interval);
        member->value = value;
    }
    return dissolved;
}

void counter_group_settle(const struct counter_group *group, struct counts *counts)
{
    for (size_t i = 0; i < group->size; i++)
        if (group->members[i].place != NO_COUNT)
            count_add_carried(&counts->items[group->members[i].place], group->clock.carried);
}

void counter_group_describe(const struct counter_group *group, struct kept_counter *counters,
                            struct counts *counts)
{
    for (size_t i = 0; i < group->size; i++) {
        const struct member *member = &group->members[i];
        counters[i] = (struct kept_counter){ .cpu = group->cpu, .place = member->place, .fd = member->fd };
        perf_event_read_id(member->fd, &counters[i].id);
        if (member->place != NO_COUNT)
            count_take_back(&counts->items[member->place], member->value, &group->clock);
    }
    counters[0].role = group->keeps_time ? COUNTER_TIME_LEADER : COUNTER_LEADER;
}

struct counter_group *counter_group_adopt(const struct kept_counter *counters, size_t count)
{
    struct counter_group *group =
        counter_group_new(counters->cpu, count, counters->role == COUNTER_TIME_LEADER);
    for (size_t i = 0; i < count; i++)
        group->members[group->size++] = (struct member){ .fd = counters[i].fd, .place = counters[i].place };
    return group;
}
