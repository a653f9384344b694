/* From the name of one event, without modifiers, to its encodings. */
#pragma once

#include "events/event_catalog.h"
#include "events/pmu_terms.h"
#include "lib/base/error.h"

#define NOT_A_MODIFIER "'%.16s' is not a modifier; write :u for user mode or :k for the kernel"

struct resolved_event {
    char name[EVENT_NAME_MAX + 1];   /* perf's main name for it */
    char label[EVENT_LABEL_MAX + 1]; /* from name=, or empty */
    enum event_kind kind;
    size_t count;
    struct encoding encodings[CORE_KINDS_MAX];
};

/* `suggests` asks for the nearest name to an unknown one, which may take a millisecond. */
int event_resolve(struct event_catalog *catalog, const char *name, bool suggests, struct resolved_event *ret,
                  struct error *error);

bool event_reveals_host(const struct resolved_event *resolved);

/* `modifiers` is "", "u", "k" or "uk". */
struct event *event_from_resolved(const struct resolved_event *resolved, const char *modifiers);
