/* Which containers and images fit into the textfile's limit on series. Each is there whole, or not at all. */
#pragma once

#include "lib/model/snapshot.h"

struct series_choice {
    bool *has_series; /* one for each of the snapshot's */
    bool *has_image;
    uint64_t left_out;
};

/* Root's go before users'. Within each: running containers, images, ended containers; the oldest first. */
struct series_choice series_choose(const struct snapshot *snapshot);
void series_choice_release(struct series_choice *choice);
