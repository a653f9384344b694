/* The state folder's lock and its state file. Every call may wait for the disk. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/saved.h"
#include "storage/command_key.h"

struct state_folder;

/* Fails if another collector has the folder. A full or read-only disk is no failure. */
int state_folder_open(const char *path, struct state_folder **ret, struct error *error);
void state_folder_free(struct state_folder *folder);

/* Before the first save: when the last collector was known to run, on the wall clock. 0 if there was none. */
uint64_t state_folder_last_alive(const struct state_folder *folder);

const char *state_folder_file(const struct state_folder *folder);
struct command_key state_folder_command_key(const struct state_folder *folder);

/*
 * A file that cannot be used is logged and set aside, and the last one that was synced stands in for it. With
 * neither, the state is empty.
 */
void state_folder_load(struct state_folder *folder, struct saved_state *ret);

/*
 * Takes the snapshot's state lines. If nothing has changed but a little of the collector's CPU time, it
 * writes nothing, and puts that time back to what the file has. The last snapshot, and one now and then,
 * waits for the disk.
 */
int state_folder_save(struct state_folder *folder, struct snapshot *snapshot);
