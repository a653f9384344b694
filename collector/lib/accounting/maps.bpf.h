/* The BPF program's maps. The collector sizes those that have no size here. */
#pragma once

#include "lib/accounting/kernel.bpf.h"
#include "lib/accounting/layout.h"

#define REMEMBERED_LEAVES 256

/* The accounts of a leaf cgroup and of its ancestors. */
struct payers {
    __u64 leaf;
    __u32 epoch;
    __u32 count;
    __u32 accounts[NESTED_MAX];
};

#define HOLDERS 64

/* The accounts' indices, or one of these. */
#define HELD_BY_HOST (-1)
#define HELD_BY_NOBODY (-2)

/* Who had the CPU from `since`, on the run queue's clock, up to the next holder. */
struct holder {
    __u64 since;
    int innermost;
    int outermost;
    __u32 number; /* of the innermost */
};

enum stall {
    STALL_IO,
    STALL_MEMORY
};

/* A watched task when it last left a CPU, or was settled. */
struct task_note {
    __u64 arrivals;
    __u64 run_delay;
    __u64 sums[TASK_SUMS];
    __u64 queue; /* the kernel's pointer, if it was ever throttled */
    __u64 throttled_time;
    __u64 left_at;
    __u64 stalls_then[2]; /* its innermost account's */
    __u32 stalls;         /* a bit for each kind that it left with */
    __u64 reclaim_began;  /* on the monotonic clock */
    __u64 stall_at_reclaim;
};

/* A cgroup's queue on one CPU, as one of the accounts around it sees it. */
struct queue_key {
    __u64 queue;
    __u64 account; /* its number */
};

/* The last time that the queue was throttled. */
struct throttle {
    __u64 total; /* the kernel's, with this one */
    __u64 end;
    __u64 length;
    __u64 charged_before; /* to the account on this CPU, at the queue's last turn before it */
    __u64 charged_now;    /* and at its latest turn */
};

/* An account's time throttled on one CPU. */
struct throttle_charge {
    __u64 total;
    __u64 until;
};

/* Only its own CPU changes it, and never from two programs at once: those run with interrupts off. */
struct cpu_state {
    __u32 slots;
    __u32 timed_slots;
    __u32 sequence;               /* rises with each change, for programs that can be interrupted */
    struct account_totals unpaid; /* its time and switches are those since the last charge */
    struct bpf_perf_event_value last[SHARED_EVENTS_MAX];
    __u64 task;                 /* that runs, as far as is known */
    __u64 runtime;              /* that task's, as far as it is in `unpaid` or charged */
    __u64 clock_offset;         /* from the run queue's clock to the monotonic one */
    __u64 now;                  /* at the last change of cgroup */
    __u64 wary_until;           /* until then the counters are read at every switch */
    __u64 task_sums[TASK_SUMS]; /* the running task's, as far as they are in `unpaid` or charged */
    __u64 queued_here;          /* when it joined this CPU's queue, or 0 */
    bool has_task_sums;
    bool has_exit; /* a task has ended since the last charge */
    bool is_idle;
    bool missed_events;
    __u32 last_holder;
    struct holder holders[HOLDERS];
    struct payers running;
    struct payers remembered[REMEMBERED_LEAVES];
};

/* Some stable kernels of the 6.12 series lack bpf_perf_event_read_value. The verifier skips what this rules
 * out. */
const volatile bool reads_event_times = true;

/* What was remembered in another is stale. It is for all CPUs, as one that is offline takes no command. */
__u32 epoch;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_state);
} states SEC(".maps");

/*
 * From a cgroup's id to its account's index. Like every map here it is preallocated: before Linux 6.1 the
 * kernel warns of a tracing program with any other kind, and an insertion could fail for a passing lack of
 * memory.
 */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u64);
    __type(value, __u32);
} watched SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct account_data);
} accounts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 32768);
    __type(key, __u32);
    __type(value, struct task_note);
} task_notes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, struct queue_key);
    __type(value, struct throttle);
} throttles SEC(".maps");

/* By the account's number and the CPU's. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u64);
    __type(value, struct throttle_charge);
} throttle_charges SEC(".maps");

/* The shared engine's. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(map_flags, BPF_F_PRESERVE_ELEMS);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} events SEC(".maps");

/* Which events its slots have, for the next collector. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, SHARED_LABEL_SIZE);
} label SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} moves SEC(".maps");

/* Runs' own events during their set-up, by setup_event_key. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(map_flags, BPF_F_PRESERVE_ELEMS);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} setup_events SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SETUP_SLOTS);
    __type(key, __u32);
    __type(value, struct setup_reading);
} setup_readings SEC(".maps");

/* Their sums, by the account's index, for the next collector. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, struct setup_reading);
} setup_sums SEC(".maps");

static __always_inline struct cpu_state *this_cpu(void)
{
    __u32 only = 0;
    return bpf_map_lookup_elem(&states, &only);
}

static __always_inline struct account_data *account_at(__u32 index)
{
    return bpf_map_lookup_elem(&accounts, &index);
}

#define NO_ACCOUNT (-1)

/*
 * The index of the account of the cgroup's ancestor at that level. The verifier follows a function that is
 * not static only once, however often it is called; such a function takes a kernel's pointer as a number.
 */
__noinline int account_of_ancestor(__u64 cgroup, __u32 level)
{
    __u64 id = ancestor_id((struct cgroup *)cgroup, level);
    const __u32 *index = bpf_map_lookup_elem(&watched, &id);
    return index ? (int)*index : NO_ACCOUNT;
}

static __always_inline __u64 as_number(const void *pointer)
{
    __u64 number = 0;
    bpf_probe_read_kernel(&number, sizeof number, &pointer);
    return number;
}

/* All CPUs add to one account, so only what is not 0. */
#define ADD(sum, amount)                                                                                     \
    do {                                                                                                     \
        if (amount)                                                                                          \
            __sync_fetch_and_add(&(sum), amount);                                                            \
    } while (0)
