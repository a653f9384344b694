/* What the BPF program and the collector agree on. */
#pragma once

#include <linux/types.h>

/* The maps outlive a collector in the descriptor store. Any change of them needs a new version, and a
 * migration. */
#define LAYOUT_VERSION 2

/* A watched cgroup may lie this deep below the real root. Those below it count at any depth. */
#define LEVELS_MAX 256

/* So many watched cgroups may lie within each other. */
#define NESTED_MAX 16

#define SHARED_EVENTS_MAX 8

/* The shared engine's map of events has this many for each CPU. The last only shows that the others still
 * count. */
#define SHARED_SLOTS (SHARED_EVENTS_MAX + 1)
#define SHARED_SENTINEL_SLOT SHARED_EVENTS_MAX

#define SHARED_LABEL_SIZE 2048

/* So many runs with events of their own can be between the hook and their program's exec at once. */
#define SETUP_SLOTS 256
#define SETUP_EVENTS_MAX 32

#define TRACKED_CPUS 256

struct event_totals {
    __u64 value;
    __u64 enabled; /* these two only for events that need a hardware counter */
    __u64 missed;  /* not the time that it ran: a reader could see one of two sums updated, and take it for
                      multiplexing */
};

/* Times in nanoseconds. */
enum sum {
    SUM_USER, /* these two by the tick, so only their ratio counts */
    SUM_SYSTEM,
    SUM_READ,
    SUM_WRITTEN,
    TASK_SUMS, /* those above are the kernel's own sums for each task */
    SUM_WAIT = TASK_SUMS,
    SUM_THROTTLED,
    SUM_IO_STALL,
    SUM_MEMORY_STALL,
    SUM_WAIT_FOR_SELF,
    SUM_WAIT_FOR_HOST,
    SUM_WAIT_CAUSED,
    SUM_COUNT
};

/* Single waits are counted by their length: four buckets to each doubling from 1,024 ns, and the last has all
 * above. */
#define WAIT_BUCKETS 88
#define WAIT_FIRST_SHIFT 10

/* Who held the CPU while an account waited. The collector empties these at each read. */
#define BLAMED_MAX 8

struct blamed {
    __u32 index;
    __u32 number;
    __u64 time;
};

struct account_totals {
    __s64
        time; /* the scheduler's. A read estimates the turn under way, so the next change may be negative. */
    __u64 switches;
    __u64 sums[SUM_COUNT];
    struct event_totals events[SHARED_EVENTS_MAX];
};

enum account_phase {
    PHASE_WITHOUT_SETUP, /* no exec is awaited */
    PHASE_SETUP,
    PHASE_EXECUTED
};

enum account_state {
    ACCOUNT_FREE,
    ACCOUNT_OPEN,
    ACCOUNT_CLOSED
};

/* One watched cgroup. The collector maps these into its memory. */
struct account_data {
    __u32 phase;
    __u32 setup_slot; /* plus 1, or 0 */
    __u64 last_ran;   /* on the monotonic clock */
    struct account_totals totals;
    struct account_totals setup; /* the totals at the exec */
    __u8 missed_events;          /* the shared engine's, in some turn */
    __u8 missed_turns;           /* it lies within too many watched cgroups */
    __u8 has_exited;
    __u8 was_stopped;
    __u32 exit_status;
    __u32 first_pid;        /* 0 if there is none, or no more */
    __u32 pid_level;        /* of the pid namespace in which that number holds */
    __u32 setup_events;     /* how many places of its slot are in use */
    __u8 has_time_before;   /* only for the collector, as is the next */
    __u8 lacks_sums;        /* the run began under a release that had none */
    __u8 last_signal;       /* that a process outside sent to the first, or 0 */
    __u64 exec_clock;       /* the run queue's */
    __s64 exec_estimate;    /* the part of the set-up's time that the scheduler had not added up yet */
    __u64 stalled_until[2]; /* on I/O and on memory, likewise */
    __u64 memory_cgroup;    /* the kernel's pointer, or 0 */
    __u64 memory_read;      /* when the next two were */
    __u64 peak_pages;
    __u64 oom_kills;
    struct blamed blamed[BLAMED_MAX];
    __u32 waits[WAIT_BUCKETS];
    __u8 ran_on[TRACKED_CPUS]; /* by the CPU's number, modulo their count */

    /* Only the collector uses these. */
    __u32 state;
    __u32 number;
    __u64 oom_kills_before; /* of the cgroup, and not of the run */
    __u64 cgroup_id;
    __u64 time_before;  /* of the run, when the account was opened */
    __u64 setup_before; /* what the runtime had used by then */
} __attribute__((aligned(64)));

/* A run's own events on one CPU, when it last left that CPU during its set-up. Or their sums. */
struct setup_reading {
    __u64 is_before_switch; /* which the kernel had not counted yet */
    struct {
        __u64 value;
        __u64 enabled;
        __u64 running;
    } events[SETUP_EVENTS_MAX];
};

static inline __u32 setup_event_key(__u32 cpu, __u32 slot, __u32 place)
{
    return (cpu * SETUP_SLOTS + slot) * SETUP_EVENTS_MAX + place;
}

/* The first argument of the program that the collector runs on a CPU. */
enum command {
    COMMAND_SETTLE,    /* charges all until now, and looks anew at what is watched; see enum settling */
    COMMAND_CONFIGURE, /* the same; then reads the slots of the second argument, and the times of the third's
                        */
    COMMAND_PROBE,     /* gives 1 if the sentinel is still on its CPU */
    COMMAND_PID_LEVEL, /* gives the depth of the caller's pid namespace */
    COMMAND_FEATURES   /* gives those of enum feature that this kernel has */
};

enum feature {
    FEATURE_WAITS = 1,
    FEATURE_BYTES = 2,
    FEATURE_EVENT_TIMES = 4, /* which tell of multiplexing */
    FEATURE_PRESSURE = 8     /* the collector tells this one */
};

/* The scheduler adds up a running task's time only at each tick. */
enum settling {
    SETTLE_TO_LAST_TICK, /* the rest goes to the cgroups that have the task next, as in cpu.stat */
    SETTLE_TO_NOW
};
