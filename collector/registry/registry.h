/* Which runs exist, how long ended ones stay, and the totals that outlive them. */
#pragma once

#include "lib/model/saved.h"

/* Past these, the oldest go before their time. Root has so many, and so have all other users together. */
#define LINGERING_RUNS_MAX 10000
#define IDLE_IMAGES_MAX 2000

struct registry;

typedef void run_visitor(struct run *run, void *userdata);

/* `linger` is how long an ended run stays, and `image_linger` an image after its last run has ended. */
struct registry *registry_new(uint64_t linger, uint64_t image_linger);
void registry_free(struct registry *registry);
void registry_set_linger(struct registry *registry, uint64_t linger, uint64_t image_linger);

/* The same two limits for each user. */
void registry_limit_users(struct registry *registry, size_t lingering_runs, size_t idle_images);

/*
 * Takes the run, in any state. One that is not running may be freed by a later registry_expire. If it has a
 * serial, that is above all so far. A resumed one continues a run that its image has counted already.
 */
void registry_add(struct registry *registry, struct run *run);

/* For a running run whose counts are final. */
void registry_end(struct registry *registry, struct run *run);

/* While it is set, the runs that end did so at some time before this collector started. */
void registry_set_catching_up(struct registry *registry, bool is_catching_up);

/* To another name. Its series goes with it, with all of its totals and the earlier runs in it. */
void registry_rename(struct registry *registry, struct run *run, const char *name);

/* Frees a run that is not running, before its time and without showing it to anyone. */
void registry_forget(struct registry *registry, struct run *run);

/* Forgets what is past the limits, and what has lingered long enough once a snapshot has had it. */
void registry_expire(struct registry *registry);

/* A refused run lingers anew, each time that this says its container still runs. */
void registry_keep_refused(struct registry *registry, bool (*is_running)(const struct container *container));

/* Shows each run just before it is forgotten. */
void registry_on_expiry(struct registry *registry, run_visitor *farewell, void *userdata);

struct snapshot *registry_snapshot(struct registry *registry, const struct health *health);

/* In order of registration: the run after `run`, or the first for NULL. */
struct run *registry_next(const struct registry *registry, const struct run *run);
void registry_visit(const struct registry *registry, run_visitor *visit, void *userdata);

/* The same for only those that are not running, in the order of their ends. */
struct run *registry_next_lingering(const struct registry *registry, const struct run *run);
void registry_visit_lingering(const struct registry *registry, run_visitor *visit, void *userdata);

struct run *registry_find_serial(const struct registry *registry, uint64_t serial);
uint64_t registry_last_serial(const struct registry *registry);

/* For an empty registry. It takes the state's runs. */
void registry_restore(struct registry *registry, struct saved_state *state);
void registry_save_tallies(const struct registry *registry,
                           void (*visit)(const struct saved_tally *tally, void *userdata), void *userdata);
