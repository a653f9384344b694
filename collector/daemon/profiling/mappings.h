/*
 * Completes one container's mapping records for a perf.data file. An opener lists what processes had mapped
 * before, and reads the build ids that the kernel did not give. Such records come late, but have the time at
 * which they held, and perf sorts by that.
 */
#pragma once

#include "daemon/profiling/sampling.h"
#include "daemon/system/launcher.h"

struct mappings;

struct mappings_parts {
    sd_event *loop;
    struct launcher *launcher;
    struct watches *watches;
    struct sampling *sampling;
    uint64_t serial;
    size_t *openers;   /* how many the reader has, for all of its containers */
    bool lists_early;  /* and not only at a process's first sample */
    observer *observe; /* is given the mappings, and OBSERVED_END after mappings_finish */
    void *userdata;
};

/* NULL if the loop has no room for it. */
struct mappings *mappings_new(struct mappings_parts parts);
void mappings_free(struct mappings *mappings);

/* Call it with each record. Gives true if it keeps the record, to hand it back later. */
bool mappings_take(struct mappings *mappings, const struct record *record);

/* After records were lost. */
void mappings_forget(struct mappings *mappings);

/* No more records come. */
void mappings_finish(struct mappings *mappings);
