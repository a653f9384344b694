/* The `profile` request: gathers profiles from recordings and the store. Its userdata is a struct
 * profile_parts. */
#pragma once

#include "daemon/recordings/recording.h"
#include "daemon/runs/history_feed.h"
#include "server/server.h"

struct profile_parts {
    sd_event *loop;
    struct watches *watches;
    struct history_feed *history;
    struct sampling *sampling;
    struct recordings *recordings;
    struct profile_store *store;
    struct slice_store *slices;
    struct sample_rules rules;
    const struct outages *outages;
};

request_handler request_profile;
