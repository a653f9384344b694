/* The profile of one run, in the making. */
#pragma once

#include "lib/profile/profile.h"
#include "lib/protocol/channel.h"
#include "lib/protocol/worker_protocol.h"
#include "worker/names/running_kernel.h"
#include "worker/processes/process.h"
#include "worker/slices/slice.h"

/* What all sessions share. */
struct worker {
    struct channel channel;
    struct binary_cache binaries;
    struct binary *vdso; /* may be NULL */
    struct running_kernel kernel;
    uint64_t symbolizers_memory; /* that they are allowed, together */
};

struct waiting_message {
    STAILQ_ENTRY(waiting_message) link;
    struct message message; /* its body follows */
};

enum opener_state {
    OPENER_AWAITED,
    OPENER_UNNEEDED,
    OPENER_IDLE,
    OPENER_BUSY,
    OPENER_GONE
};

/* The one request that is under way. */
struct fetch {
    enum opener_state state;
    int fd;
    uint64_t sent;
    struct opener_request request;
    struct module *module; /* that it is for, if any */
    bool is_for_symbolizer;
};

struct session {
    struct worker *worker;
    uint64_t id;
    char *scope;
    bool has_slices, is_continuous, is_off_cpu;
    struct profile *profile; /* of a continuous session, only the frames */
    struct slice slice;
    struct frame_cache *frames;
    struct processes processes;
    struct fetch fetch;
    size_t warnings;
    bool warned_of_kernel, warned_of_delay;
    uint64_t cuts_in_cgo; /* this counts toward a warning */

    struct retry symbolizer_retry;
    struct symbolizer_link *symbolizer;   /* main.c makes and frees these */
    STAILQ_HEAD(, pending_stack) pending; /* worker/pending_stacks.h */
    size_t pending_bytes;
    struct table held; /* worker/sleeps.h */
    size_t held_bytes;
    struct buffer
        sleeper;      /* a struct sleeper_copy for the first message that waits; empty if there is none */
    bool has_sleeper; /* the opener has answered */

    STAILQ_HEAD(, waiting_message) waiting;
    STAILQ_HEAD(, waiting_message) chains; /* worker/chains.h */
    size_t chains_to_skip;
    size_t waiting_bytes; /* of both */
    size_t waiting_reports;
    uint64_t latest_time; /* of the records that have come */
    uint64_t blind_until;
    uint64_t report_asked; /* when the report that waits for JIT maps came up; or 0 */
    struct table listings; /* worker/processes/listing.h */
};

struct session *session_new(struct worker *worker, uint64_t id, const struct worker_begin *begin);
void session_free(struct session *session);

/* A copy for one of the queues, which counts as waiting until it is freed. */
struct waiting_message *session_copy_message(struct session *session, const struct message *message);
void session_free_message(struct session *session, struct waiting_message *copy);

/* Of the messages that wait. */
void session_drop_first(struct session *session);

/* Whether so much waits that samples go without the files that they need. */
bool session_is_overdue(const struct session *session);

void session_warn(struct session *session, const char *format, ...) PRINTF_LIKE(2, 3);

/* NULL for another type of message. */
static inline const struct record *message_record(const struct message *message)
{
    return message->type == WORKER_RECORD ? &((struct worker_record *)message_body(message))->record : NULL;
}

/* Whether it asks for all stacks before it. */
static inline bool is_report(const struct message *message)
{
    return message->type == WORKER_REPORT || message->type == WORKER_CUT;
}
