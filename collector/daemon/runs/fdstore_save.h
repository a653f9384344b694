/*
 * Keeps each running run in the descriptor store: its counters, its cgroup and a record of who it is. The
 * store takes too few descriptors for that, so they wait in the queue of a socket, and only that is stored.
 * A stored socket never changes: a new one replaces it. See docs/internals/storage.md.
 */
#pragma once

#include "daemon/runs/watches.h"
#include "daemon/system/fdstore.h"

#define QUEUED_VERSION 1

/* The bytes of each message in a stored socket. */
struct queued_message {
    uint32_t version;
    uint32_t ends_run;
    uint64_t written; /* on the monotonic clock. A crash may leave a run in two sockets: the later counts. */
};

/*
 * By the snapshots' numbers. An ended run stays in the store until its final numbers were written to the
 * state file. If that write fails it leaves all the same, as it would pin its dead cgroup.
 */
struct save_progress {
    uint64_t made;
    uint64_t saved; /* when the writer was last asked */
};

struct fdstore_save_parts {
    struct fdstore *store;
    const char *boot_id;
    const struct save_progress *progress;
    const struct descriptor_budget *budget;
};

struct fdstore_save;

/* What the store has under one name. */
struct fdstore_item;

int fdstore_save_new(sd_event *loop, struct watches *watches, struct fdstore_save_parts parts,
                     struct fdstore_save **ret, struct error *error);
void fdstore_save_free(struct fdstore_save *save);

/* For what the last collector left: so many descriptors in the store itself, and so many in their queue. */
struct fdstore_item *fdstore_save_note_item(struct fdstore_save *save, const char *name, size_t stored,
                                            size_t queued);

/* For a watch that came out of that item. */
void fdstore_save_note_kept(struct fdstore_save *save, struct watch *watch, struct fdstore_item *item);

/* Has the item removed, once its running runs are stored anew. */
void fdstore_save_retire(struct fdstore_save *save, struct fdstore_item *item);
