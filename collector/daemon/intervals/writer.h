/* The thread that writes files, so that no container's start waits for a disk. */
#pragma once

#include "lib/base/error.h"
#include "storage/state_folder.h"

struct writer;

/* The last snapshot that reached the state file. */
struct saved_snapshot {
    struct snapshot *snapshot;
    _Atomic unsigned holders;
};

/*
 * Takes `saved`, the totals that the state file has, and unless it fails the folder. The textfile never shows
 * totals that the state file lacks, so a crash cannot lower them.
 */
int writer_start(const char *textfile, struct state_folder *folder, struct snapshot *saved,
                 struct writer **ret, struct error *error);

/* Takes the snapshot. If the thread has not yet begun the one before, that one is dropped. */
void writer_submit(struct writer *writer, struct snapshot *snapshot);

/*
 * What the textfile shows, until writer_give_back. The snapshot's own health may change meanwhile: use the
 * copy.
 */
struct saved_snapshot *writer_lend_saved(struct writer *writer, struct health *ret_health);
void writer_give_back(struct saved_snapshot *saved);

/* From the next write on. The old file is removed. */
void writer_move_textfile(struct writer *writer, const char *path);

/* The number of the last snapshot that it has written, or tried to. */
uint64_t writer_done(const struct writer *writer);

/*
 * Waits until all is written, and frees the writer. Past the deadline it is left behind, for the exit to end.
 * It fails, and has logged why, unless the last snapshot reached the state file.
 */
int writer_stop(struct writer *writer, uint64_t deadline);
