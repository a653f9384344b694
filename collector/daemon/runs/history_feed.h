/* Passing ended runs from the registry to the history. */
#pragma once

#include "daemon/runs/watches.h"
#include "storage/history.h"

struct history_feed;

struct history_feed *history_feed_new(struct history *history, struct registry *registry,
                                      struct watches *watches);
void history_feed_free(struct history_feed *feed);

/* Passes on the runs that have ended, or have gained a mark, since the last call. */
void history_feed(struct history_feed *feed);

/* After a registration: keeps batches small. */
void history_feed_if_behind(struct history_feed *feed);

/* Like history_find, once all ends so far are noticed. */
int history_feed_and_find(struct history_feed *feed, const struct history_query *query,
                          history_callback *done, void *userdata, struct history_search **ret,
                          struct error *error);

#define HISTORY_IS_BEHIND "the latest runs are not in the history, as its disk fails: see the collector's log"
