/* Taking up what the last collector left. */
#pragma once

#include "counters/shared/engine.h"
#include "daemon/runs/cpu_changes.h"
#include "daemon/runs/fdstore_save.h"
#include "daemon/system/event_choice.h"
#include "storage/state_folder.h"

/* Fills the registry, and the counters of `health`, from the state file. */
void restore_totals(struct state_folder *folder, const char *boot_id, struct registry *registry,
                    struct health *health);

struct restore_parts {
    struct registry *registry;
    struct watches *watches;
    struct event_choice *events;
    struct cpu_changes *cpu_changes;
    struct fdstore_save *save;          /* NULL without systemd */
    struct accounts *accounts;          /* NULL without BPF */
    const struct shared_engine *engine; /* NULL under the cgroup engine */
    struct health *health;
};

/* Then each running run gets its counters back or new ones, or ends. */
void restore_runs(const struct restore_parts *parts);
