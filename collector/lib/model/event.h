/* What can be counted, and lists of it. */
#pragma once

#include "lib/base/references.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <stddef.h>
#include <stdint.h>

#define EVENT_NAME_MAX 160
#define EVENTS_MAX 32

#define CORE_KINDS_MAX 4

/* An event's numbers on one kind of core, as in perf_event_attr. */
struct encoding {
    uint32_t type;
    uint64_t config[3];    /* config, config1, config2 */
    const cpu_set_t *cpus; /* NULL for all. Its PMU's, which must be there whenever the event is opened. */
};

/* It does not change once it is made. */
struct event {
    struct references references;
    struct encoding *encodings; /* one, or on a hybrid processor one for each kind of core that has it */
    uint8_t encoding_count;
    bool needs_counter;
    bool reveals_host; /* it tells of more than the container's own work, and is for root alone */
    bool exclude_user;
    bool exclude_kernel;
    char name[]; /* perf's, with its modifiers */
};

struct event *event_new(const char *name);
void event_add_encoding(struct event *event, struct encoding encoding);
struct event *event_ref(struct event *event);
void event_unref(struct event *event);

/* False if the event does not exist on that CPU's kind of core. With -1 it gives any one encoding. */
bool event_attr(const struct event *event, int cpu, struct perf_event_attr *ret);

bool event_is_tracepoint(const struct event *event);

bool event_counts_switches(const struct event *event);

/* Whether it counts nanoseconds. */
bool event_is_clock(const struct event *event);

/* Whether it takes one of the PMU's few counters. The kernel counts the others itself, all the time. */
bool event_needs_counter(const struct event *event);

/* A zeroed struct is empty. */
struct event_list {
    size_t count;
    struct event *events[EVENTS_MAX];
    uint8_t groups[EVENTS_MAX]; /* events with the same number above 0 were asked for in one pair of braces */
};

void event_list_release(struct event_list *list);
#define AUTO_EVENT_LIST __attribute__((cleanup(event_list_release)))
