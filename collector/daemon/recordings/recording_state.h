/* What the files that make up recordings share. Nothing outside this folder includes it. */
#pragma once

#include "daemon/recordings/inspection.h"
#include "daemon/recordings/pace.h"
#include "daemon/recordings/profile_header.h"
#include "daemon/recordings/recent_records.h"
#include "daemon/recordings/recording.h"
#include "daemon/recordings/worker_link.h"
#include "lib/protocol/worker_protocol.h"

struct recordings {
    struct recordings_parts parts;
    struct watch_listener listener;
    bool is_stopping;
    uint64_t stopped_sampling; /* on the wall clock */
    struct worker_link link;
    struct pacer pacer;
    struct table by_id;
    TAILQ_HEAD(, recording) all;
    uint64_t last_id;
    size_t continuous_count;
    struct event *continuous_event; /* NULL without continuous profiles */
    struct slice_merger *merger;
    sd_event_source *tick;
    uint64_t resumed; /* when the last stall ended */
    uint64_t wall_offset;
};

struct slicing {
    struct slice_span open; /* it has no end until something is in it */
    uint64_t last_cut;
    bool has_stored;
    size_t warnings_of_start; /* so many of the header's are only for its first slice */
    uint64_t samples_awaited; /* in those that are cut, which the worker has yet to send */
    size_t awaited;
    uint64_t awaited_from;
};

struct recording {
    struct recordings *recordings;
    uint64_t id;
    uint64_t serial;
    enum recording_kind kind;
    uid_t asker;
    struct claim place;
    struct claim descriptors;
    struct profile_header header;
    struct subscription *subscription; /* NULL once all its records are sent */
    int cgroup_fd;
    int root_fd;
    unsigned openers;
    bool has_symbolizer;
    struct inspection *inspection;
    unsigned worker_failures; /* that were not another profile's fault */
    uint64_t blind_until;     /* of a loss of side-band records that the worker is not told of yet; or 0 */

    /* A continuous one has a session in the worker only while its container is being sampled. */
    bool has_session;
    pid_t runtime_pid; /* for the next session; as in struct worker_begin */
    struct recent_records recent;

    uint64_t began;
    uint64_t next_checkpoint;
    uint64_t samples_sent;
    uint64_t last_report; /* that was asked for */
    uint64_t samples_reported;
    struct buffer stacks;
    uint64_t samples_stored;
    uint64_t next_storing;
    uint64_t last_sampled;
    struct pace pace; /* only the rate, unless it is paced */
    struct slicing slicing;
    struct sleepers *sleepers; /* of an off-CPU one */
    bool is_catching_up;       /* with those, before it asks for a report */

    TAILQ_HEAD(, recording_waiter) waiters;
    TAILQ_ENTRY(recording) link;
};

static inline bool is_continuous(const struct recording *recording)
{
    return recording->kind == RECORDING_CONTINUOUS;
}

static inline bool is_paced(const struct recording *recording)
{
    return !is_continuous(recording) && !recording->header.is_off_cpu;
}

/* Else it is stored only in slices, or not at all. */
static inline bool is_stored_whole(const struct recording *recording)
{
    return recording->kind == RECORDING_ANNOTATED && !recording->header.is_off_cpu;
}
