/* The BPF program's accounts: what it has charged to each watched cgroup. */
#pragma once

#include "lib/accounting/program.h"
#include "lib/kernel/cpus.h"
#include "lib/model/container.h"

#include <systemd/sd-event.h>

struct accounts;

struct account {
    struct accounts *owner;
    struct account_data *data; /* the program changes it at any moment */
    uint32_t index;
    struct container *container; /* whose it is, with a reference; NULL until someone sets it */

    /* As of the last account_update. */
    enum account_phase phase;
    struct account_totals program; /* since the exec, if one was awaited */
    uint64_t setup_time;

    bool is_claimed;
    uint64_t snapshot; /* that a closed one waits for; 0 until the next interval */
    TAILQ_ENTRY(account) in_closed;
};

/* Takes the program, with the accounts that an earlier collector left in it. */
int accounts_start(struct program *program, const struct online_cpus *cpus, struct accounts **ret,
                   struct error *error);
void accounts_free(struct accounts *accounts);

const struct program *accounts_program(const struct accounts *accounts);

/* Those of enum feature that this kernel has. */
unsigned accounts_features(const struct accounts *accounts);

/* NULL if that account is gone. */
struct container *accounts_container_of(const struct accounts *accounts, const struct blamed *blamed);

/* Settles whenever a task that may be running was moved to another cgroup. */
int accounts_follow_moves(struct accounts *accounts, sd_event *loop, struct error *error);

/* Has every CPU charge what has run since its last switch, and look anew at what is watched. */
void accounts_settle(struct accounts *accounts, enum settling settling);

/*
 * Adds an account that starts as `data`. It counts from the next accounts_settle on. A number of 0 gets a new
 * one. -ENOSPC if the map is full.
 */
int accounts_add(struct accounts *accounts, const struct account_data *initial, struct account **ret,
                 struct error *error);

/* `first_pid` may be 0. With `awaits_exec`, all until that process's exec is the set-up. */
int account_open(struct accounts *accounts, uint64_t cgroup_id, pid_t first_pid, bool awaits_exec,
                 struct account **ret, struct error *error);

/* The last collector's account of that number, if this cgroup still has it. Claim it to keep it. */
struct account *accounts_find_kept(const struct accounts *accounts, uint32_t number, uint64_t cgroup_id);

/* Removes those of the last collector's accounts that nobody has claimed. */
void accounts_sweep(struct accounts *accounts);

void account_update(struct account *account);

/* All of its time is the program's after all: the exec may have come before the account. */
void account_forget_setup(struct account *account);

/* The last update. It stays in the kernel until a snapshot that was made after its end is saved. */
void account_close(struct account *account);

/* At each interval. */
void accounts_tend(struct accounts *accounts, uint64_t snapshots_made, uint64_t snapshots_saved);

/* Whether it may have run on that CPU since account_forget_cpu. */
static inline bool account_ran_on(const struct account *account, int cpu)
{
    return account->data->ran_on[cpu % TRACKED_CPUS];
}

void account_forget_cpu(struct account *account, int cpu);

/* For a run's own events in its set-up. Without a free slot for them, the set-up is forgotten. */
void account_begin_setup_events(struct account *account, size_t count);
void account_add_setup_event(struct account *account, int cpu, size_t place, int fd);

/* What they counted in it. Call it once the set-up is over. */
void account_sum_setup_events(struct account *account, struct setup_reading *ret);
