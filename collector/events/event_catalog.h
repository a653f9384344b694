/* Where the names of a machine's events come from. */
#pragma once

#include "events/pmu.h"

/* Events point into it, so it must be there whenever one of them is opened. */
struct event_catalog {
    const char *pmu_folder;
    const char *tracefs_roots[3]; /* ends in NULL */
    struct pmus pmus;             /* read when a name first needs them */
};

/* This machine's. Only the thread of the event loop may use it. */
struct event_catalog *event_catalog_of_host(void);

struct pmus *event_catalog_pmus(struct event_catalog *catalog);
void event_catalog_release(struct event_catalog *catalog);

enum event_kind {
    EVENT_SOFTWARE,
    EVENT_HARDWARE,
    EVENT_CACHE,
    EVENT_RAW,
    EVENT_PMU,
    EVENT_VENDOR,
    EVENT_TRACEPOINT,
    EVENT_OTHER, /* of a PMU that is not the processor's own */
    EVENT_KIND_COUNT
};

extern const char *const event_kind_names[EVENT_KIND_COUNT];
