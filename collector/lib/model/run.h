/* One start of one container, or one cgroup given to `ociperf add`. */
#pragma once

#include "lib/model/container.h"
#include "lib/model/counts.h"
#include "lib/model/waits.h"
#include "lib/text/warnings.h"

enum run_state {
    RUN_RUNNING,
    RUN_ENDED,
    RUN_REFUSED,
    RUN_STATE_COUNT
};

enum run_origin {
    ORIGIN_PRESTART,
    ORIGIN_ADOPT,
    ORIGIN_ADD,
    ORIGIN_COUNT
};

/* What makes the numbers less than whole. */
enum quality_mark {
    QUALITY_LATE_START,
    QUALITY_GAP,
    QUALITY_MULTIPLEXED,
    QUALITY_SHARED_CGROUP,
    QUALITY_LOST_SAMPLES,
    QUALITY_SANDBOXED,
    QUALITY_MARK_COUNT
};

extern const char *const run_state_names[RUN_STATE_COUNT];
extern const char *const run_origin_names[ORIGIN_COUNT];
extern const char *const quality_mark_names[QUALITY_MARK_COUNT];

/* What a later collector needs to go on with the run. */
struct run_config {
    char *events; /* the list as it was written, or NULL */
    bool has_own_events;
    bool profile;
    bool off_cpu;
    bool declines_profile; /* even a continuous one */
    uint64_t frequency;
};

/* How the first process ended. A zeroed struct is unknown. */
struct run_exit {
    bool is_known;
    int status;       /* as wait(2) gives it */
    bool was_stopped; /* its program ran, and a process outside the container signalled it to stop */
    enum unknown_reason reason; /* if it is not known */
};

#define COMMAND_PROGRAM_MAX 256
#define COMMAND_DIGEST_DIGITS 16

/* Arguments can hold secrets, so there is only a keyed digest of them. */
struct run_command {
    char *program; /* NULL if the command is unknown */
    char digest[COMMAND_DIGEST_DIGITS + 1];
};

struct run {
    struct container *container;
    uint64_t serial; /* given by the registry, in order of registration */
    enum run_state state;
    enum run_origin origin;
    unsigned quality;        /* a bit for each mark */
    uint64_t started;        /* on the wall clock */
    uint64_t ended;          /* 0 while it runs */
    uint64_t steady_started; /* the same two on the steady clock, for durations, ages and order */
    uint64_t steady_ended;
    uint64_t last_ran; /* on the monotonic clock, or 0; it tells the end that no collector saw */
    char *error;       /* why it was refused */
    struct warnings warnings;
    struct counts counts;
    struct waits waits;
    struct run_exit exit;
    struct run_command command;
    struct run_config config;
    bool is_resumed;      /* an earlier collector began it */
    bool awaits_adoption; /* it ended as its cgroup was not found again, though it may be running */
    bool is_in_history;
    unsigned quality_in_history; /* a mark may come after the end */
};

void run_free(struct run *run);
DEFINE_AUTO(run, run_free)

/* As engines show it: after a signal, 128 plus its number. */
unsigned exit_code_of(int status);

/* The one rule for what has failed: any code but 0, unless the run was stopped and did not crash. */
bool exit_is_failure(unsigned code, bool was_stopped);

/* False if its exit is unknown. */
bool run_has_failed(const struct run *run);

/* Which run it is and when it ran: what is left of it in a snapshot, the history or a stored profile. */
struct run_record {
    struct container *container; /* read from a disk, it has only its owner, id and names */
    uint64_t serial;             /* 0 if it was read from a disk */
    enum run_state state;
    unsigned quality;
    uint64_t started;
    uint64_t ended;
    uint64_t steady_started;
    uint64_t steady_ended;
};

/* It borrows the run's container. */
static inline struct run_record run_record_of(const struct run *run)
{
    return (struct run_record){ run->container, run->serial, run->state,          run->quality,
                                run->started,   run->ended,  run->steady_started, run->steady_ended };
}

/* A copy with a reference of its own, to be dropped with container_unref. */
static inline struct run_record run_record_ref(struct run_record record)
{
    container_ref(record.container);
    return record;
}

static inline void run_mark(struct run *run, enum quality_mark mark)
{
    run->quality |= 1U << mark;
}

static inline bool quality_has(unsigned quality, enum quality_mark mark)
{
    return quality & 1U << mark;
}
