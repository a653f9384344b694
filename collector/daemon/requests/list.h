/* The `list` request. Its userdata is a struct list_parts. */
#pragma once

#include "daemon/runs/watches.h"
#include "server/server.h"

struct list_parts {
    struct registry *registry;
    struct watches *watches;
};

request_handler request_list;

/* Adds a `run` item to the reply. */
void reply_with_run(struct connection *connection, const struct run *run, struct caller viewer);
