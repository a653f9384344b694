/* Ended runs, kept in the state folder. A thread does all that touches the disk. */
#pragma once

#include "storage/history_lookup.h"

#include <systemd/sd-event.h>

#define HISTORY_RUNS_MAX 20000
#define HISTORY_WAITING_MAX (16 * MIB) /* of runs that are not yet on the disk */
/* Past this many waiting searches of one user other than root, the next fails. */
#define HISTORY_USER_SEARCHES_MAX 16

struct history_limits {
    uint64_t size;
    uint64_t age;
};

struct history;

int history_open(sd_event *loop, const char *folder, struct history_limits limits, struct history **ret,
                 struct error *error);

void history_set_limits(struct history *history, struct history_limits limits);

/* Whether its last write failed. */
bool history_is_failing(const struct history *history);

/*
 * Waits, until the deadline, for what is still to be written. All searches have been cancelled. It fails if
 * runs are lost, and has then logged which.
 */
int history_close(struct history *history, uint64_t deadline);

/* An ended run for the next batch. It may be put again: only its marks can change what is stored. */
void history_put(struct history *history, const struct run *run);

/* Has the batch written, and tries again what has failed. */
void history_flush(struct history *history);

/* It may take the findings' members. */
typedef void history_callback(struct history_findings *findings, void *userdata);

struct history_search;

/* It sees all that was put before. `done` is called from the loop, later; then the search is gone. */
int history_find(struct history *history, const struct history_query *query, history_callback *done,
                 void *userdata, struct history_search **ret, struct error *error);
void history_search_cancel(struct history_search *search);
