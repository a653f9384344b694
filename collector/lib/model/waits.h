/* Whom a run waited for. A zeroed struct is empty. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/caller.h"
#include "lib/model/container.h"

#include <json-c/json.h>

#define NEIGHBOURS_MAX 8

struct neighbour {
    struct container *container; /* read from a disk, it has only its owner, id and names */
    uint64_t time;
    double recent_time;             /* as of `last_seen`; older time counts less */
    uint64_t first_seen, last_seen; /* on the monotonic clock */
};

struct waits {
    uint64_t for_self;
    uint64_t for_host;
    struct neighbour *neighbours; /* the worst, in no order */
    size_t neighbour_count;
};

void waits_release(struct waits *waits);
struct waits waits_copy(const struct waits *waits);

/* If all places are taken, the one that matters least goes. */
void waits_blame(struct waits *waits, struct container *container, uint64_t time);

/* Leaves what came after `earlier`. */
void waits_subtract(struct waits *waits, const struct waits *earlier);

/* The member `delayed_by`, for a run that waited `total`. What is not accounted for, or hidden, is "other".
 */
void waits_put_json(const struct waits *waits, uint64_t total, struct caller viewer, struct buffer *out);

/* Reads that member back. What is not of its form is passed over. */
struct waits waits_from_json(json_object *delayed_by);
