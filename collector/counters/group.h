/* Events of one cgroup on one CPU that the kernel schedules together, and that one read gives. */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/model/saved.h"

#include <linux/perf_event.h>

/* The place of an event that is opened only for its times. */
#define NO_COUNT UINT8_MAX

struct counter_group;

/*
 * The group that `keeps_time` is never multiplexed, so it tells for how long the cgroup ran. A
 * task-clock event would add about a quarter to what counting costs at each switch.
 */
struct counter_group *counter_group_new(int cpu, size_t capacity, bool keeps_time);
void counter_group_free(struct counter_group *group);
DEFINE_AUTO(counter_group, counter_group_free)

/* Opens an event whose changes go to this place in the counts. The first that opens leads. */
int counter_group_add(struct counter_group *group, int cgroup_fd, struct perf_event_attr attr, uint8_t place);
size_t counter_group_size(const struct counter_group *group);
int counter_group_last_fd(const struct counter_group *group);

/* As of the last read; 0 unless it keeps the time. */
uint64_t counter_group_time(const struct counter_group *group);

/* Adds what changed since the last read. Gives 1 if the kernel has dissolved the group, as when its CPU left.
 */
int counter_group_read(struct counter_group *group, struct counts *counts);

/* After the last read: estimates for the time that is still carried. */
void counter_group_settle(const struct counter_group *group, struct counts *counts);

/* Fills one for each member, and takes all that the group has added out of `counts`. */
void counter_group_describe(const struct counter_group *group, struct kept_counter *counters,
                            struct counts *counts);

/* Takes the descriptors of one group. Its first read adds all that they have ever counted. */
struct counter_group *counter_group_adopt(const struct kept_counter *counters, size_t count);
