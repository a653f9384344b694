/* Runs' profiles in the state folder. A thread does all that touches the disk, in the order of the
 * calls. */
#pragma once

#include "storage/profile_search.h"

#include <systemd/sd-event.h>

struct profile_store;

/* Past `size_limit` the oldest profiles go, and past `user_percent` of it a user's own oldest. */
int profile_store_open(sd_event *loop, const char *folder, uint64_t size_limit, unsigned user_percent,
                       struct profile_store **ret, struct error *error);

/* They hold from the next profile that is stored. */
void profile_store_set_limits(struct profile_store *store, uint64_t size_limit, unsigned user_percent);

/* The profiles that come from now on are the last, and may take the state folder's reserve. */
void profile_store_wind_down(struct profile_store *store);

/* Waits for the writes until the deadline. It fails, and has logged that, if some of the last are lost. */
int profile_store_close(struct profile_store *store, uint64_t deadline);

/* Failures are logged, and counted here. What the disk does not take waits in memory, and is tried again. */
void profile_store_put(struct profile_store *store, struct profile_part *part);
uint64_t profile_store_failures(const struct profile_store *store);

/* Whether checkpoints should wait, so as to leave room for the profiles of ended runs. */
bool profile_store_is_busy(const struct profile_store *store);

struct profile_search;

/* `done` is called from the loop, later, with a page. After the last, or a cancel, the search is gone. */
struct profile_search *
profile_store_find(struct profile_store *store, const struct profile_query *query,
                   void (*done)(const struct profile_findings *findings, void *userdata), void *userdata);

/* Asks for the next page, unless one is on its way. */
void profile_search_continue(struct profile_search *search);
void profile_search_cancel(struct profile_search *search);
