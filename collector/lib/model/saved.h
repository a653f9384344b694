/* What outlives the collector: docs/internals/storage.md. */
#pragma once

#include "lib/model/snapshot.h"

enum counter_role {
    COUNTER_MEMBER, /* of the group that the last leader before it began */
    COUNTER_LEADER,
    COUNTER_TIME_LEADER,
    COUNTER_ROLE_COUNT
};

/* One open perf event of a run. */
struct kept_counter {
    uint64_t id; /* the kernel's */
    int cpu;
    uint64_t cpu_epoch; /* when the event was opened; 0 if unknown */
    uint8_t place;      /* in the run's counts */
    enum counter_role role;
    int fd; /* not owned, and not saved */
};

struct saved_run {
    struct run *run;
    struct kept_counter *counters; /* only in the descriptor store, where the counts are without theirs */
    size_t counter_count;
    uint32_t account;        /* likewise, its account in the shared engine, or 0 */
    uint32_t account_places; /* a bit for each place in the counts that the account has */
};

/* What runs have left in a series or in an image's totals. */
struct saved_tally {
    bool of_image;
    struct container *key;
    uint64_t runs;
    uint64_t failed_runs;
    uint64_t idle_since; /* on the steady clock; 0 while it has a run */
    struct totals retired;
};

/* A zeroed struct is empty. */
struct saved_state {
    char *boot_id;
    uint64_t last_serial;
    struct health health;   /* its counters */
    struct saved_run *runs; /* by rising serial */
    size_t run_count;
    struct saved_tally *tallies;
    size_t tally_count;
};

void saved_state_release(struct saved_state *state);
#define AUTO_SAVED_STATE __attribute__((cleanup(saved_state_release)))
