/* The part of the reply to `profile` that comes from slices. It reads them as the client takes them. */
#pragma once

#include "daemon/recordings/recording.h"
#include "server/connection.h"
#include "storage/slices/slice_search.h"

struct slice_reply;

/* It copies the query, and first has the recordings that are in it cut their open slices. */
struct slice_reply *slice_reply_new(struct recordings *recordings, struct slice_store *store,
                                    struct connection *connection, const struct slice_query *query);
void slice_reply_free(struct slice_reply *reply);

/* The next slice, to unref. With NULL it wakes the connection later, unless it is over. */
struct profile_part *slice_reply_next(struct slice_reply *reply);

bool slice_reply_is_over(const struct slice_reply *reply);

/*
 * Once it is over: adds the `range` item and any warnings. Fails with -ENOENT if there is no slice and
 * nothing is known of that time, and else only if they cannot be read.
 */
int slice_reply_close(struct slice_reply *reply, struct error *error);
