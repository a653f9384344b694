/* All counters of one cgroup, on every online CPU, under either engine. */
#pragma once

#include "counters/common/machine.h"
#include "counters/common/plan.h"
#include "lib/accounting/accounts.h"
#include "lib/model/saved.h"

struct counter_set;

/*
 * The set adds to `counts`, which names its events and must outlive it. An event that cannot be opened gets
 * an error there; the call fails only if nothing can be counted for this cgroup. With the run's `account`,
 * which only the cgroup engine can do without, nothing of the runtime's set-up is counted.
 */
int counter_set_open(const struct machine *machine, int cgroup_fd, struct account *account,
                     const struct group_plan *plan, struct counts *counts, struct counter_set **ret,
                     struct error *error);
void counter_set_free(struct counter_set *set);
DEFINE_AUTO(counter_set, counter_set_free)

/* Brings the counts up to date, after an update of the account. */
void counter_set_read(struct counter_set *set);

/* Whether some counts may have been missed. */
bool counter_set_has_gap(const struct counter_set *set);

/* For how long its own events were enabled, by perf's clock. */
uint64_t counter_set_time(const struct counter_set *set);

/*
 * Catches up with the machine's CPUs, and opens none that would take it past `allowed` descriptors in all.
 * Fails if a CPU is left out, which the next call tries again, or if an event that has counted does not open
 * on it.
 */
int counter_set_follow_cpus(struct counter_set *set, int cgroup_fd, size_t allowed, struct error *error);

/* The last read, and estimates for the time that no later one will cover. */
void counter_set_settle(struct counter_set *set);

size_t counter_set_descriptors(const struct counter_set *set);

/* How many a set would take. */
size_t counter_set_descriptors_needed(const struct machine *machine, const struct group_plan *plan,
                                      const struct counts *counts, bool has_account);

/* It differs whenever the set has other descriptors. */
uint64_t counter_set_revision(const struct counter_set *set);

/* Fills in the counters, to free. Its run gets a copy of the counts without what they added.
 */
void counter_set_describe(const struct counter_set *set, struct saved_run *saved);

/*
 * Takes the descriptors that an earlier collector described, and brings `counts` up to `base` and all that
 * they hold. If the CPUs have changed since, the set has yet to follow them.
 */
struct counter_set *counter_set_adopt(const struct machine *machine, const struct group_plan *plan,
                                      const struct saved_run *kept, struct account *account,
                                      const struct counts *base, struct counts *counts);

/* For an adopted set that had none. */
void counter_set_use_account(struct counter_set *set, struct account *account);
