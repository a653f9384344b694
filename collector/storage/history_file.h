/*
 * The history's SQLite database: docs/internals/storage.md. Every call may wait for the disk. The limit on
 * its size leaves out a transaction's journal.
 */
#pragma once

#include "lib/model/run.h"
#include "storage/database.h"

#define HISTORY_VERSION 1
#define HISTORY_PAGE_SIZE 4096

struct history_entry {
    struct run_record record;
    bool is_provisional;
    char *json;
    STAILQ_ENTRY(history_entry) link;
};

STAILQ_HEAD(history_entries, history_entry);

/* Gives the bytes that they held. */
size_t history_entries_release(struct history_entries *entries);

/* Without `create`, a missing or new file is read as an empty history. */
void history_file_open(struct database *file, const char *path, bool create);

/*
 * One transaction, which also removes some of the runs that ended before `oldest_end` or are past `size`. It
 * gives true if more of those may be left.
 */
bool history_file_write(struct database *file, const struct history_entries *entries, uint64_t oldest_end,
                        uint64_t size);

/* Removes the runs that do not match their checksums, and gives their number. */
int history_file_remove_damaged(struct database *file);

uint32_t history_checksum(const char *json);
