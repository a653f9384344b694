/* Runs made by hand, for the registry's tests. */
#pragma once

#include "lib/base/memory.h"
#include "registry/registry.h"

/* A running run with one event, page-faults. Its CPU time in nanoseconds is `faults` too. */
static inline struct run *make_run(const char *id, const char *name, const char *image, uid_t uid,
                                   uint64_t faults)
{
    AUTO_EVENT_LIST struct event_list events = { .count = 1, .events = { event_new("page-faults") } };
    struct run *run = NEW(struct run);

    run->container = container_new(uid, id, name, image);
    counts_init(&run->counts, &events);
    run->counts.items[0].value = faults;
    run->counts.measures[MEASURE_CPU_TIME] = measure_known(faults);
    return run;
}

static inline struct run *add_running(struct registry *registry, struct run *run)
{
    registry_add(registry, run);
    return run;
}

static inline struct run *add_ended(struct registry *registry, struct run *run)
{
    registry_add(registry, run);
    registry_end(registry, run);
    return run;
}
