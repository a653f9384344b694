/*
 * What the BPF program and the collector agree on for off-CPU profiles. A sleep is any time off the CPU, from
 * a thread's switch out to its next turn: docs/internals/sampling.md.
 */
#pragma once

#include "lib/languages/chain.h"

#define SLEEP_CERTAIN (1U << 20)

/*
 * A capture itself makes a sleep longer, by more than a short one lasts. So this much of every sleep is added
 * up, and goes to the thread's next that is captured.
 */
#define SLEEP_POOLED_PART 250000ULL

/* A recording's events have its start and its pause between a thread's captures in config1 and config2. */
struct sleeper_key {
    __u64 recording_began;
    __u64 tid;
};

struct sleep {
    __u64 began;                     /* on the monotonic clock; 0 if there is no such sleep */
    __u64 turns, runtime, run_delay; /* the thread's until then, as in its schedstat */
    __u32 sampled_part;              /* of its length; the rest counts whether it is captured or not */
    __u32 chance;                    /* of its capture, out of SLEEP_CERTAIN */
    __u8 is_captured;                /* a sample has its stack */
    __u8 is_preempted;
    __u8 is_first;    /* it began before the recording */
    __u8 is_frequent; /* its thread switches many times between two captures */
};

struct sleeper {
    struct sleep sleep;
    __u64 queue_clock; /* at its start */
    __u64 credit;
    __u64 pooled, pooled_waited, sampled;
    __u64 task_start; /* tells it from an earlier thread with its id */
};

struct sleep_change {
    struct sleep ended, begun;
    __u64 length, waited; /* of the one that has ended; the second is the part in which it was ready to run */
    __u64 pooled, pooled_waited; /* that go to it */
    __u64 sampled;               /* the rest of the sampled parts of the same sleeps, added up exactly */
    char comm[16];
};

/* It comes as a piece of a chain does. The generation is the id of the event. */
#define SLEEP_PIECE 0xffff

struct sleep_note {
    struct chain_header header;
    __s32 pid, tid; /* perf has none at a thread's last switch */
    struct sleep_change change;
};
