/* The runs that come back from the descriptor store. */
#pragma once

#include "daemon/runs/fdstore_save.h"

struct stored_run {
    struct fdstore_item *item; /* NULL without `save` */
    uint64_t written;
    struct saved_state record; /* has exactly one run */
    struct saved_run *saved;   /* that run, whose counters have their descriptors */
    int cgroup_fd;
    bool is_taken; /* a watch has the descriptors, and they stay in the store */
};

/*
 * Gives the whole ones, by rising serial. All else is closed and removed. The store does not change before
 * the loop runs, so a crash meanwhile loses nothing. `save` may be NULL.
 */
struct stored_run *stored_runs_collect(struct fdstore_save *save, size_t *ret_count);

/* Those that are not taken are closed and removed too. */
void stored_runs_free(struct fdstore_save *save, struct stored_run *runs, size_t count);
