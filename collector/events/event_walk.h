/* Every name that a machine has for an event, a few files' worth of work at a time. */
#pragma once

#include "events/event_catalog.h"
#include "events/vendor_events.h"
#include "lib/base/error.h"

/* Starts zeroed but for the catalog. */
struct event_walk {
    struct event_catalog *catalog;
    size_t generic;
    size_t pmu;
    struct vendor_cursor vendor;
    bool at_tracepoints;
    char *tracepoints;       /* their folder */
    struct error no_tracefs; /* why there is none */
    struct name_list systems;
    size_t system;
};

/* Adds the next few names, which are tracepoints once `at_tracepoints` is set. False at the end. */
bool event_walk_next(struct event_walk *walk, struct name_list *list);
void event_walk_release(struct event_walk *walk);
