/* Joins the pieces of a chain in one ring, for the sample that follows them. A zeroed struct has none. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/samples/record.h"

struct chain_pieces {
    struct buffer chain; /* the last piece's header, and the items of all */
    pid_t tid;
    uint64_t ip;
};

/*
 * Call it with each record of the ring. Gives true if it took the record for a piece. Else it gives a sample
 * its chain, which is valid until the next call. A note of a sleep becomes a RECORD_SLEEP.
 */
bool chain_pieces_take(struct chain_pieces *pieces, struct record *record);

void chain_pieces_release(struct chain_pieces *pieces);
