/* The latest side-band records of a container that has no session, for when it gets one. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/samples/record.h"

/* The mappings of processes that began earlier are read from /proc. */
#define RECENT_RECORDS_BYTES_MAX (16 * KIB)

/* A zeroed struct is empty. */
struct recent_records {
    struct buffer bytes;
};

/* Gives false if earlier ones had to go. Those that say nothing of mappings are passed over. */
bool recent_records_add(struct recent_records *recent, const struct record *record);

/* Oldest first. It leaves none. */
void recent_records_drain(struct recent_records *recent,
                          void (*take)(const struct record *record, void *userdata), void *userdata);

void recent_records_release(struct recent_records *recent);
