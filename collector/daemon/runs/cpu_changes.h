/* Keeps every run's counters and sampling events on the CPUs that are online. */
#pragma once

#include "daemon/runs/watches.h"
#include "sampling/sampler.h"

struct cpu_changes;

int cpu_changes_new(sd_event *loop, struct watches *watches, struct sampler *sampler,
                    const struct online_cpus *cpus, struct cpu_changes **ret, struct error *error);
void cpu_changes_free(struct cpu_changes *changes);

/* After a change. The runs follow in slices. */
void cpu_changes_follow_all(struct cpu_changes *changes);

/* At each interval: runs that lack a CPU try again. */
void cpu_changes_retry(struct cpu_changes *changes);

/* Brings one run up to date at once. */
void cpu_changes_follow(struct cpu_changes *changes, struct watch *watch);
