#include "events/event_walk.h"

#include "events/generic_events.h"
#include "events/tracepoints.h"
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"

static void add_aliases(struct pmu *pmu, struct name_list *list)
{
    pmu_describe(pmu);
    for (size_t i = 0; i < pmu->aliases.names.count; i++)
        name_list_add(list, must_format("%s/%s/", pmu->name, pmu->aliases.names.names[i]));
}

bool event_walk_next(struct event_walk *walk, struct name_list *list)
{
    struct pmus *pmus = event_catalog_pmus(walk->catalog);
    struct generic_event generic;

    if (generic_event_next(&walk->generic, &generic)) {
        name_list_add(list, must_strdup(generic.name));
    } else if (walk->pmu < pmus->count) {
        add_aliases(&pmus->items[walk->pmu++], list);
    } else if (vendor_events_next(&walk->vendor, list)) {
        return true;
    } else if (!walk->at_tracepoints) {
        walk->at_tracepoints = true;
        if (tracepoints_folder(walk->catalog->tracefs_roots, &walk->tracepoints, &walk->no_tracefs) == 0)
            name_list_read(&walk->systems, walk->tracepoints, DT_DIR);
    } else if (walk->system < walk->systems.count) {
        tracepoints_of_system(walk->tracepoints, walk->systems.names[walk->system++], list);
    } else {
        return false;
    }
    return true;
}

void event_walk_release(struct event_walk *walk)
{
    free(MOVE(walk->tracepoints));
    name_list_release(&walk->systems);
}
