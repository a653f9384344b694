/* The slices in the state folder. A thread does all that touches the disk, in the order of the calls. */
#pragma once

#include "storage/slices/slice_file.h"

#include <systemd/sd-event.h>

/* Of the slices that wait in memory for the disk. Past it the oldest of them go. */
#define UNWRITTEN_SLICES_BYTES_MAX (32 * MIB)

struct slice_store;

/* The limit is read anew at each write. The file is made when the first slice comes. */
int slice_store_open(sd_event *loop, const char *folder, const uint64_t *size_limit, struct slice_store **ret,
                     struct error *error);

/* Waits for the writes until the deadline. It fails, and has logged that, if some slices are lost. */
int slice_store_close(struct slice_store *store, uint64_t deadline);

/* Takes it. What the disk does not take waits in memory, and is tried again. */
void slice_store_put(struct slice_store *store, struct stored_slice *slice);

/* Continuous profiles begin now, or go on after a gap. */
void slice_store_begin_period(struct slice_store *store, uint64_t frequency);

/* All slices up to this time have been put. */
void slice_store_extend_period(struct slice_store *store, uint64_t until);

/* It has no start without continuous profiles, and a later one once slices were lost. */
struct period slice_store_period(const struct slice_store *store);

/* How many the disk has refused so far. */
size_t slice_store_refused(const struct slice_store *store);

/* The first member of the caller's own struct. Set the first two. */
struct slice_work {
    void (*run)(struct slice_work *work, struct database *file); /* on the thread, after all that was put */
    void (*finish)(struct slice_work *work);                     /* on the loop, in any case */
    bool is_new_file;       /* since its last run, so the numbers of parts that it has are void */
    uint64_t file_replaced; /* the store's note */
    int failure;
    struct error error;
};

void slice_store_submit(struct slice_store *store, struct slice_work *work);
