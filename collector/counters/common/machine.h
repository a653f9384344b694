/* What this machine can count, and the descriptors that keep opening counters quick. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/table.h"
#include "lib/kernel/cpus.h"
#include "lib/model/event.h"

#include <linux/perf_event.h>

struct machine {
    bool has_pmu;
    struct shared_engine *shared; /* NULL under the cgroup engine; not the machine's to free */
    struct online_cpus cpus;
    struct table verdicts; /* whether a group fits, by its events' names */
    uint64_t verdicts_expire;
    size_t warm_count;
    int warm_fds[EVENTS_MAX + 1];
};

/* Fails if this process may not use perf events at all. */
int machine_probe(struct machine *machine, struct error *error);
void machine_release(struct machine *machine);

const char *machine_default_events(const struct machine *machine);

/*
 * The first event of a kind on a host patches the kernel's code, which takes 6 to 19 ms, and the last one to
 * close patches it back. Disabled copies on the collector itself keep that off every container's start.
 */
void machine_keep_warm(struct machine *machine, const struct event_list *events);

/* Opens and closes each of its encodings, behind `leader` unless that is NULL: some events open only there.
 */
int machine_try(const struct event *event, const struct event *leader);

/* Why the kernel gave `code` for an event, when it took others for the same cgroup. */
void machine_explain(const struct machine *machine, const struct event *event, int code, struct error *error);

/* An event that counts nothing, but has times. */
#define DUMMY_EVENT_ATTR                                                                                     \
    ((struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY })
