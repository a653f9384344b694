/* Whether refused containers wait for room, and having them offered again when there is more. */
#pragma once

#include "daemon/runs/watches.h"
#include "daemon/system/launcher.h"

struct waiting_list {
    struct launcher *launcher;
    const struct descriptor_budget *budget;
    struct watch_listener listener;
    bool is_anyone_waiting;
    size_t descriptors_left; /* the fewest at a refusal */
};

/* It then listens for the ends of runs. */
void waiting_list_init(struct waiting_list *list, struct launcher *launcher,
                       const struct descriptor_budget *budget, struct watches *watches);

void waiting_list_note_refusal(struct waiting_list *list);

/* At each interval: readers and profiles give descriptors back too. */
void waiting_list_check(struct waiting_list *list);

/* Whether the first process of a refused container is still in its cgroup. */
bool waiting_list_is_running(const struct container *container);

/* When there may be more room. */
void waiting_list_retry(struct waiting_list *list);
