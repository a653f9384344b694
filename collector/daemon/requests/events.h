/* The `events` request: this machine's events, each tried. Its userdata is a struct events_parts. */
#pragma once

#include "counters/common/machine.h"
#include "daemon/config/settings.h"
#include "server/server.h"

struct events_parts {
    const struct settings *settings;
    const struct machine *machine;
};

request_handler request_events;
