/* All running runs: opens their counters, notices their ends, and tells the parts that listen. */
#pragma once

#include "daemon/runs/watch.h"
#include "daemon/system/hotplug.h"
#include "lib/model/caller.h"
#include "registry/registry.h"

struct watches;

struct watches_parts {
    sd_event *loop;
    const struct settings *settings;
    struct registry *registry;
    struct machine *machine;
    struct accounts *accounts; /* NULL without BPF */
    struct hotplug *hotplug;
    struct descriptor_budget *budget;
    struct user_limits *user_limits;
};

struct watches *watches_new(struct watches_parts parts);

/* The runs do not end: their counters may live on in the descriptor store. */
void watches_free(struct watches *watches);

/* Any of the functions may be NULL. The listener must stay until it stops listening, or no run can end. */
struct watch_listener {
    void (*started)(struct watch *watch, void *userdata);  /* a hook may be waiting */
    void (*reopened)(struct watch *watch, void *userdata); /* its counters have other descriptors */
    void (*ended)(struct watch *watch, void *userdata);    /* its numbers are final */
    void (*renamed)(struct watch *watch, void *userdata);  /* its run has another `container` */
    void *userdata;
    TAILQ_ENTRY(watch_listener) link;
};

void watches_listen(struct watches *watches, struct watch_listener *listener);
void watches_stop_listening(struct watches *watches, struct watch_listener *listener);

/* Opens the counters of a new watch, and on success takes it. */
int watches_open(struct watches *watches, struct watch *watch, const struct event_list *events,
                 struct error *error);

/*
 * The same with the counters of an earlier collector, and the account if the watch has one. `base` is the
 * counts without what they hold. Gives true if it has got a new account, of which `kept` does not tell.
 */
bool watches_adopt(struct watches *watches, struct watch *watch, const struct event_list *events,
                   const struct saved_run *kept, const struct counts *base);

/* After either, once the run is in the registry. */
void watches_announce(struct watches *watches, struct watch *watch);

void watches_announce_reopened(struct watches *watches, struct watch *watch);

/* Catches up with the machine's CPUs. Fails if one is left out, which the next call tries again. */
int watches_follow_cpus(struct watches *watches, struct watch *watch, struct error *error);

/* The final read. The watch is freed, as its descriptors would pin the dead cgroup, and its run lingers. */
void watches_end(struct watches *watches, struct watch *watch);

/* The same if the run is over, and then it gives true. */
bool watches_end_if_over(struct watches *watches, struct watch *watch);

/* For a run in any state, and a name that it does not have. */
void watches_rename(struct watches *watches, struct run *run, const char *name);

/* Makes the run's state and numbers those of this moment. */
void watches_refresh(struct watches *watches, struct run *run);

size_t watches_count(const struct watches *watches);
struct watch *watches_first(const struct watches *watches);

/* In the order of their starts. The body may end `watch`. */
#define FOREACH_WATCH(watch_, watches)                                                                       \
    for (struct watch * (watch_) = watches_first(watches), *next_watch_;                                     \
         (watch_) && (next_watch_ = TAILQ_NEXT(watch_, link), 1); (watch_) = next_watch_)

/* The same for those with that container id, which several owners, or several runs of one, may have. */
struct watch *watches_first_with_id(const struct watches *watches, const char *id);
#define FOREACH_WATCH_WITH_ID(watch_, watches, id)                                                           \
    for (struct watch * (watch_) = watches_first_with_id(watches, id), *next_watch_;                         \
         (watch_) && (next_watch_ = (watch_)->next_with_id, 1); (watch_) = next_watch_)

/* Each gives NULL unless that run is running. */
struct watch *watches_find_cgroup(const struct watches *watches, uint64_t cgroup_id);
struct watch *watches_find_serial(const struct watches *watches, uint64_t serial);

/* The run that a person means by `text`, as registry_lookup chooses it once all ends so far are noticed. */
int watches_lookup(struct watches *watches, const char *text, struct caller caller, struct run **ret,
                   struct error *error);

/* The same for a run that must still be running. */
int watches_lookup_running(struct watches *watches, const char *text, struct caller caller,
                           struct watch **ret, struct error *error);
