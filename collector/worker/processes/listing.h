/* Copies of /proc/PID/maps, in a table by pid. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/table.h"

#include <stdbool.h>
#include <sys/types.h>

struct listing {
    uint64_t time;
    bool is_same_program; /* as in the opener's reply */
    int failure;          /* a negative errno, or 0 */

    /* Its lines of executable mappings, each with a NUL. One that may be a copy follows that of its original.
     */
    struct buffer executable;
};

/* Takes the opener's answer; `fd` is its failure if it had no descriptor. */
void listings_put(struct table *listings, pid_t pid, int fd, uint64_t time, bool is_same_program);

void listings_release(struct table *listings);
