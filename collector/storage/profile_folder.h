/*
 * The files of stored profiles and an index of them: docs/internals/storage.md. Every call may wait for the
 * disk. A file with a damaged or newer first line is never changed or removed, and does not count against the
 * limits. A wrong checksum shows only when the file is read.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/model/run.h"
#include "lib/model/user_usage.h"
#include "lib/protocol/profile_part.h"

#include <sys/types.h>

#define STORED_PROFILES_MAX 10000

/* Of the profiles that wait in memory for the disk. Past it the oldest of them go. */
#define UNWRITTEN_BYTES_MAX (64 * MIB)

#define REMEMBERED_LOSSES 256

/* One span of time of one run. */
struct stored_profile {
    uint64_t number; /* in the order of storing */
    uint32_t checksum;
    uint64_t size;
    struct run_record run; /* with its image id, and its start to the microsecond; it ends with the span */
    uint64_t from, until;
    bool has_slices; /* its time is in the store of slices too */

    /* Its span was still being recorded. A later profile of the same run with the same `from` replaces it. */
    bool is_checkpoint;
    bool is_open;                   /* and it still is, so its recording has more */
    struct profile_part *unwritten; /* until it has a file */
};

/* Why a profile is not here. */
struct profile_loss {
    struct run_record run;
    char *cause;
};

/* Set the first three, and zero the rest. */
struct profile_folder {
    char *path;
    _Atomic uint64_t size_limit;   /* any thread may set this and the next */
    _Atomic unsigned user_percent; /* of the bytes and of the files; all users together have half */

    bool loaded;
    struct stored_profile **profiles; /* oldest first */
    size_t count;
    uint64_t size;
    struct user_usage users_bytes;
    struct user_usage users_files;
    uint64_t last_number; /* of any file, also one that was passed over */
    size_t unwritten_count;
    uint64_t unwritten_bytes;
    struct profile_loss losses[REMEMBERED_LOSSES]; /* the latest, in a ring */
    size_t loss_count;
};

void profile_folder_release(struct profile_folder *folder);

/* Builds the index, unless that is done. A folder that does not exist is empty. */
int profile_folder_load(struct profile_folder *folder, struct error *error);

/* If only writing it fails, it waits in memory, where searches find it. */
int profile_folder_add(struct profile_folder *folder, struct profile_part *part, struct error *error);

/* Tries again to write those that wait. */
int profile_folder_write(struct profile_folder *folder, struct error *error);

bool stored_runs_are_same(const struct run_record *a, const struct run_record *b);

/* NULL if it has been removed. */
const struct stored_profile *profile_folder_find(const struct profile_folder *folder, uint64_t number);

int profile_folder_read(const struct profile_folder *folder, const struct stored_profile *profile,
                        struct profile_part **ret, struct error *error);
