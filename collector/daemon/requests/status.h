/* The `status` request: settings and health, for `ociperf doctor`. Its userdata is a struct status_parts. */
#pragma once

#include "daemon/intervals/self_check.h"
#include "daemon/runs/watches.h"
#include "server/server.h"

struct status_parts {
    const struct settings *settings;
    const struct health *health;
    const struct descriptor_budget *budget;
    const struct watches *watches;
    struct writer *writer;
    const struct self_check *self_check;
};

request_handler request_status;
