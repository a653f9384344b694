/* Sums over the runs that give the same series: the runs that a tally holds, and what earlier ones left in
 * it. */
#pragma once

#include "lib/base/table.h"
#include "lib/model/saved.h"
#include "lib/model/user_usage.h"

enum tally_key {
    TALLY_BY_CONTAINER, /* id, name, image and owner */
    TALLY_BY_IMAGE      /* image and owner */
};

struct tally {
    struct container *first; /* has the key */
    const struct run **runs; /* in order of registration */
    size_t run_count;
    uint64_t runs_ever;
    uint64_t failed_runs; /* of those that it has retired */
    struct totals retired;
    uint64_t idle_since; /* on the steady clock, while it holds no run */
    bool exported;       /* since it last retired a run */
    TAILQ_ENTRY(tally) in_all;
    TAILQ_ENTRY(tally) in_idle;
};

struct tallies {
    enum tally_key key;
    struct table table;
    TAILQ_HEAD(, tally) all;
    TAILQ_HEAD(, tally) idle;
    size_t idle_count;
    struct user_usage users_idle;
};

void tallies_init(struct tallies *tallies, enum tally_key key);
void tallies_release(struct tallies *tallies);

struct tally *tallies_join(struct tallies *tallies, const struct run *run);

/* Adds the tally's past to another, which its runs have joined, and frees it. */
void tally_merge(struct tallies *tallies, struct tally *tally, struct tally *into);

/* Keeps the run's final numbers, and lets go of it. */
void tally_retire(struct tallies *tallies, struct tally *tally, const struct run *run);

/* Drops the exported tallies that have been idle since before `cutoff`, and the oldest idle ones past the
 * limits of user_usage_crowding. */
void tallies_drop_idle(struct tallies *tallies, uint64_t cutoff, size_t each, size_t most);

/* All images, which then count as exported, or the containers that have a run. */
struct tally_snapshot *tallies_snapshot(struct tallies *tallies, size_t *ret_count);

typedef void tally_visitor(const struct saved_tally *tally, void *userdata);

/* Visits those that their runs alone would not bring back, the idle ones last and oldest first. */
void tallies_save(const struct tallies *tallies, tally_visitor *visit, void *userdata);

/* In that order, and after the runs have joined. */
void tallies_restore(struct tallies *tallies, const struct saved_tally *saved);
