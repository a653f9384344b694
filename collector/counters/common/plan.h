/* Which of a list's events share a group. */
#pragma once

#include "lib/model/event.h"

/* A bit for each place in the list. */
typedef uint32_t event_set;

/*
 * The first group holds what the kernel counts itself, and may be empty. Hardware events stay out of it, so
 * that a busy PMU cannot stall the software counts or the CPU time.
 */
struct group_plan {
    size_t count;
    event_set groups[EVENTS_MAX + 1];
    event_set unschedulable; /* in no group: they were written in braces that do not fit */
};

/* Whether these events, two or more, can all have a counter at once. */
typedef bool fit_test(const struct event_list *events, event_set members, void *userdata);

/* Events that form a ratio share a group even without braces, if they fit. */
struct group_plan group_plan_make(const struct event_list *events, fit_test *fits, void *userdata);

/* The most descriptors that the plan takes on one CPU. Keeping the time takes one even with no event. */
size_t group_plan_descriptors(const struct group_plan *plan, bool keeps_time);

static inline bool event_set_has(event_set set, size_t place)
{
    return set >> place & 1;
}

static inline size_t event_set_size(event_set set)
{
    return (size_t)__builtin_popcount(set);
}
