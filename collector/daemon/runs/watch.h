/* What a running run holds in the kernel: its cgroup, its counters, and the signs of its end. */
#pragma once

#include "counters/counter_set.h"
#include "daemon/system/user_limits.h"
#include "scheduler/file_usage.h"
#include "scheduler/usage.h"

#include <systemd/sd-event.h>

struct watch {
    struct run *run;
    int cgroup_fd;
    int events_fd; /* cgroup.events, under cgroup v2 */
    int pidfd;     /* under cgroup v1, which has no such file */
    int root_fd;   /* the container's root folder, which a listener may take at the start; or -1 */
    bool awaits_exec;
    sd_event_source *ending;
    struct account *account;       /* NULL without BPF */
    struct file_usage *file_usage; /* in its place */
    struct counter_set *counters;

    struct watches *owner;
    struct claim place;
    struct claim descriptors;
    TAILQ_ENTRY(watch) link;
    struct watch *next_with_id;
};

/* Takes the descriptor, and refers to the run. */
struct watch *watch_new(struct run *run, int cgroup_fd);
void watch_free(struct watch *watch);
DEFINE_AUTO(watch, watch_free)

/* Calls `handler`, with the watch, whenever the run may have ended. */
int watch_expect_end(struct watch *watch, sd_event *loop, sd_event_io_handler_t handler, struct error *error);

/* A container is over when its cgroup is empty, and a cgroup that was added when it is removed. */
bool watch_is_over(struct watch *watch);

/* Whether the container's first process is still in its cgroup. */
bool watch_has_first_process(const struct watch *watch);

/* Its hook did not wait, so its program may have begun already. */
void watch_note_late_start(struct watch *watch);

/* Brings the run's counts and marks up to date. */
void watch_read(struct watch *watch);

/* The same for the last time. */
void watch_settle(struct watch *watch);

/* The others do this only once a limit is felt or passed. */
void watch_read_limits(struct watch *watch);

size_t watch_descriptors(const struct watch *watch);
