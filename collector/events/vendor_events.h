/*
 * The names in the vendors' manuals, from libpfm4. It is loaded when a name first needs it: linked in, its
 * tables would cost every collector 41,000 relocations and 1 MiB of private memory.
 */
#pragma once

#include "events/name_list.h"
#include "lib/base/error.h"

struct vendor_encoding {
    uint32_t type;
    bool is_architectural; /* from the table of what all Intel cores have, which names no kind of core */
    uint64_t config[3];
};

/* Call it before there are other threads: it sets a variable of the environment. */
void vendor_events_prepare(void);

/* False if libpfm4 is not installed. */
bool vendor_events_load(void);
void vendor_events_unload(void);

/*
 * One encoding for each of the processor's PMUs that has the event, the architectural one last, and gives
 * their number. -ENOENT for an unknown name and -EXDEV for an uncore event, both without words.
 */
int vendor_event_encode(const char *name, struct vendor_encoding *encodings, size_t capacity,
                        struct error *error);

/* Adds EVENT or each EVENT.MASK of the next event. `cursor` starts zeroed. False at the end. */
struct vendor_cursor {
    size_t pmu;
    bool started;
    int event;
};

bool vendor_events_next(struct vendor_cursor *cursor, struct name_list *list);

void vendor_events_consider(struct near_matches *nearest);
