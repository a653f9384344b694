/* Which events an annotation may ask for. */
#pragma once

#include "events/event_names.h"

#define EVENT_PATTERNS_MAX 4096 /* bytes */

#define FOR_ROOT_ALONE "tracepoints and other events that reveal the host are for root alone"

struct event_policy {
    const char *patterns; /* a list of @KIND and shell patterns */
    size_t most;
    bool for_user; /* not for root: nothing that reveals the host, whatever the patterns say */
};

int event_patterns_check(const char *patterns, struct error *error);

/* It goes by what the event is, never by its name=. */
bool event_policy_allows(const struct event_policy *policy, const char *name, enum event_kind kind);
