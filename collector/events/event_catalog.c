#include "events/event_catalog.h"

const char *const event_kind_names[EVENT_KIND_COUNT] = {
    [EVENT_SOFTWARE] = "software",
    [EVENT_HARDWARE] = "hardware",
    [EVENT_CACHE] = "cache",
    [EVENT_RAW] = "raw",
    [EVENT_PMU] = "pmu",
    [EVENT_VENDOR] = "vendor",
    [EVENT_TRACEPOINT] = "tracepoint",
    [EVENT_OTHER] = "other",
};

struct event_catalog *event_catalog_of_host(void)
{
    static struct event_catalog host = {
        .pmu_folder = "/sys/bus/event_source/devices",
        .tracefs_roots = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" },
    };
    return &host;
}

struct pmus *event_catalog_pmus(struct event_catalog *catalog)
{
    if (!catalog->pmus.items)
        pmus_read(&catalog->pmus, catalog->pmu_folder);
    return &catalog->pmus;
}

void event_catalog_release(struct event_catalog *catalog)
{
    pmus_release(&catalog->pmus);
}
