/* The shared engine: one set of events for each CPU, whose counts the BPF program charges to accounts. */
#pragma once

#include "counters/common/machine.h"
#include "counters/common/plan.h"
#include "lib/accounting/accounts.h"

/* What an account may hold besides the slots. */
#define SLOT_SWITCHES SHARED_EVENTS_MAX
#define NO_SLOT (-1)

struct shared_engine {
    const struct program *program;
    const struct machine *machine;
    struct event *slots[SHARED_EVENTS_MAX];
    uint8_t slot_groups[SHARED_EVENTS_MAX]; /* 0 for the events that need no counter */
    size_t slot_count;
    struct event_list lacking; /* default events that this machine cannot count */

    bool resumes;      /* its slots are those of the last collector */
    uint64_t followed; /* the last change of the machine's CPUs that it has caught up with */
    uint64_t *opened;  /* by a CPU's number: when its events were opened, after a time without; else 0 */
};

/* Its set is the first of these events that can be opened. */
int shared_engine_start(const struct program *program, struct machine *machine,
                        const struct event_list *events, struct shared_engine **ret, struct error *error);
void shared_engine_free(struct shared_engine *engine);

/* Which of a plan's events it counts. A group of hardware events is counted whole, or not at all. */
event_set shared_engine_covers(const struct shared_engine *engine, const struct group_plan *plan,
                               struct event *const *events, size_t count);

bool shared_engine_lacks(const struct shared_engine *engine, const struct event *event);

/* Opens the events on the CPUs where they do not count. */
int shared_engine_follow_cpus(struct shared_engine *engine, struct error *error);
