/* One event of one cgroup, or of the whole host, on every CPU, writing into the rings. */
#pragma once

#include "lib/kernel/cpus.h"
#include "lib/model/event.h"
#include "lib/samples/sampling_rate.h"
#include "sampling/ring_set.h"

struct sampling_event {
    struct ring_set *rings;
    struct target *target;             /* NULL for the host's, whose cgroup is given as -1 */
    struct subscription *subscription; /* NULL for the side-band records, which all of the target's get */
    struct event *event;               /* NULL for those too */
    struct sampling_rate rate;
    struct source **sources;
    size_t count;
    uint64_t counted, weighed; /* of a software event: by its stopped sources, and by its samples */
    bool enabled;
    bool has_chains;
};

/* Opens the event, disabled, on the CPUs that have a ring. Release it even if this fails. */
int sampling_event_open(struct sampling_event *sampling, int cgroup_fd, struct error *error);
void sampling_event_enable(struct sampling_event *sampling);

/* From now on its samples have chains, where the rings' BPF program knows the interpreter. */
int sampling_event_add_chains(struct sampling_event *sampling);

/* Replaces the events by enabled ones with another rate. On failure the old ones go on. */
int sampling_event_retune(struct sampling_event *sampling, int cgroup_fd, struct sampling_rate rate,
                          uint64_t *ret_lost, struct error *error);

/* Opens the event again on the CPUs that have come online since it was opened there. */
int sampling_event_follow_cpus(struct sampling_event *sampling, int cgroup_fd, const struct online_cpus *cpus,
                               struct error *error);

/* Closes the events, and gives the losses that were not told yet. What they wrote is still delivered. */
uint64_t sampling_event_stop(struct sampling_event *sampling);
void sampling_event_release(struct sampling_event *sampling);

/*
 * Once it is stopped and its records are delivered: how much of a software event's count its samples stood
 * for. After a burst the kernel sets a period that may never end. It is 1 for other events.
 */
double sampling_event_weighed_share(const struct sampling_event *sampling);

/* Tries the event on the collector itself: 0, or the kernel's reason why it cannot be sampled. */
int sampling_event_try(const struct event *event);
