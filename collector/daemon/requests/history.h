/* The requests that the history may answer. Their userdata is a struct history_parts. */
#pragma once

#include "daemon/runs/history_feed.h"
#include "server/server.h"

struct history_parts {
    sd_event *loop;
    struct watches *watches;
    struct history_feed *history;
    const struct outages *outages;
};

request_handler request_runs, request_stat;

/* For a request that chooses its run as `stat` does, and has its own answer if that one is running. */
struct running_answer {
    int (*start)(struct connection *connection, const struct history_parts *parts, struct watch *watch,
                 struct caller caller, uint64_t duration, struct error *error);
    uint64_t duration;
};

int answer_about_run(struct connection *connection, struct request *asked, const struct history_parts *parts,
                     struct running_answer if_running, struct error *error);
