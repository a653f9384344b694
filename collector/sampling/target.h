/* One container that is sampled: follows its threads and cgroups, and tags its samples with them. */
#pragma once

#include "sampling/cgroup_walk.h"
#include "sampling/sampling_event.h"
#include "sampling/threads.h"

/* For the path of a cgroup that a sample names first. */
struct cgroup_search {
    struct cgroup_walk walk;
    uint64_t wanted; /* 0 while none is under way */
    uint64_t spent;
    uint64_t paused_until;
};

struct target {
    struct container *container;
    int cgroup_fd;
    struct sampling_event side_band;
    struct threads threads;
    uint64_t blind_until;         /* records were lost, so nothing is known of threads before this */
    struct table paths_by_cgroup; /* "" for one that was not found */
    struct cgroup_search search;
    observer *announce; /* is given the side-band records, live and synthesized, and the target */
    TAILQ_HEAD(, subscription) subscriptions;

    /* If its records come from the host-wide events: sampling/routes.h. */
    uint64_t opened; /* else 0 */
    struct cgroup_walk routing;
    struct table routed;   /* its cgroups' ids, as keys and as values */
    struct table doubtful; /* likewise; those that go unless the walk finds them */
};

/* It has no events yet. */
int target_open(struct ring_set *rings, struct container *container, int cgroup_fd, observer *announce,
                struct target **ret, struct error *error);
void target_free(struct target *target);

/* Takes in a side-band record, and announces it unless it is about something outside the container. */
void target_apply(struct target *target, const struct record *record);

/* It may have to search, and can then give false too soon. */
bool target_has_cgroup(struct target *target, uint64_t id);

/* Gives false for a sample that is not the container's. One that may not be is observed as a loss. */
bool target_tag(struct target *target, const struct record *sample, struct observation *ret);

/* Tells one observer what existed before it came, a slice at a time. It starts zeroed but for the observer.
 */
struct synthesis {
    observer *observe;
    void *userdata;
    uint64_t began; /* or 0 */
    struct cgroup_walk walk;
    bool walked;
    pid_t *tids;
    size_t count;
    size_t next;
};

void synthesis_release(struct synthesis *synthesis);

/* Gives true once all is told. */
bool target_synthesize(struct target *target, struct synthesis *synthesis, uint64_t deadline);
