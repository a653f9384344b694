/*
 * What a task did since it last left a CPU: how long it was stalled, throttled and waiting, and what it read
 * and wrote. It is worked out at the end of its turn, so the start of that turn need not have been reported.
 */
#pragma once

#include "lib/accounting/blame.bpf.h"

/* All times are on the run queue's clock. */
struct turn {
    __u32 pid;
    __u32 stalls; /* a bit for each kind that it leaves with */
    __u64 now;
    __u64 arrivals;
    __u64 arrival;
    __u64 run_delay;
    __u64 queue; /* the kernel's pointer, if it was ever throttled */
    __u64 throttled_time;
    __u64 sums[TASK_SUMS];
};

static __always_inline __u64 least_of(__u64 a, __u64 b)
{
    return a < b ? a : b;
}

static __always_inline __u64 excess(__u64 a, __u64 b)
{
    return a > b ? a - b : 0;
}

static __always_inline void read_task_sums(struct task_struct *task, __u64 sums[TASK_SUMS])
{
    bool has_bytes = bpf_core_field_exists(task->ioac.read_bytes);
    sums[SUM_USER] = task->utime;
    sums[SUM_SYSTEM] = task->stime;
    sums[SUM_READ] = has_bytes ? task->ioac.read_bytes : 0;
    sums[SUM_WRITTEN] = has_bytes ? task->ioac.write_bytes : 0;
}

/* At a switch the kernel has not yet ended the next task's wait. */
static __always_inline void begin_task(struct cpu_state *state, struct task_struct *task)
{
    state->has_task_sums = state->running.count > 0;
    if (!state->has_task_sums)
        return;
    read_task_sums(task, state->task_sums);
    state->queued_here = has_waits(task) ? task->sched_info.last_queued : 0;
}

static __always_inline struct account_data *payer_at(const struct cpu_state *state, __u32 place)
{
    return account_at(state->running.accounts[place % NESTED_MAX]);
}

static __always_inline struct account_data *innermost_payer(const struct cpu_state *state)
{
    return state->running.count > 0 ? payer_at(state, state->running.count - 1) : 0;
}

/*
 * Stalls of several threads overlap, and each is known only when it has ended. What was covered is at least
 * all up to its start and itself, and at least all so far and its part past that.
 */
__noinline int add_stall_to(__u32 place, __u32 kind, __u64 start, __u64 end, __u64 total_at_start)
{
    const struct cpu_state *state = this_cpu();
    struct account_data *account = state ? payer_at(state, place) : 0;
    if (!account || kind > STALL_MEMORY)
        return 0;
    __u64 *total = &account->totals.sums[SUM_IO_STALL + kind], *until = &account->stalled_until[kind];
    __u64 more = excess(end, start > *until ? start : *until);
    __u64 at_least =
        place + 1 == state->running.count ? excess(total_at_start + excess(end, start), *total) : 0;
    *until = end > *until ? end : *until;
    return add_sum(total, least_of(more > at_least ? more : at_least, excess(end, start)));
}

__noinline int add_stall(__u32 kind, __u64 start, __u64 end, __u64 total_at_start)
{
    const struct cpu_state *state = this_cpu();
    for (__u32 i = 0; state && i < NESTED_MAX && i < state->running.count; i++)
        add_stall_to(i, kind, start, end, total_at_start);
    return 0;
}

static __always_inline int bucket_of(__u64 wait)
{
    __u32 doublings = 0;
    __u64 quarters = wait >> (WAIT_FIRST_SHIFT - 2);
#pragma unroll
    for (__u32 shift = 16; shift > 0; shift /= 2) {
        __u32 step = shift & (__u32)((__s64)(3 - (quarters >> shift)) >> 63); /* no branch for the verifier */
        quarters >>= step;
        doublings += step;
    }
    return quarters < 4 ? 0 : (int)least_of(doublings * 4 + quarters - 4, WAIT_BUCKETS - 1);
}

/* A wait without its time throttled, and the two spans of it that were spent on this CPU. */
struct wait {
    __u64 length;
    __u64 end;
    __u64 after_throttle; /* up to the end */
    __u64 throttle_start;
    __u64 before_throttle; /* up to that start */
};

__noinline int add_wait_to(__u32 place, const struct wait *wait)
{
    const struct cpu_state *state = this_cpu();
    struct account_data *account = state ? payer_at(state, place) : 0;
    if (!account || !wait || (account->phase == PHASE_EXECUTED && wait->end <= account->exec_clock))
        return 0;
    __sync_fetch_and_add(&account->totals.sums[SUM_WAIT], wait->length);
    if (account->phase == PHASE_SETUP)
        return 0;
    __u64 bucket = (__u32)bucket_of(wait->length);
    barrier_var(bucket);
    if (bucket < WAIT_BUCKETS)
        __sync_fetch_and_add(&account->waits[bucket], 1);

    __u32 index = state->running.accounts[place % NESTED_MAX];
    bool is_innermost = place + 1 == state->running.count;
    if (wait->before_throttle)
        blame(state, index, wait->throttle_start, wait->before_throttle, is_innermost);
    return blame(state, index, wait->end, wait->after_throttle, is_innermost);
}

struct span {
    __u64 end;
    __u64 length;
};

/* Not on the stack, of which all functions of a call share 512 bytes. */
struct throttle no_throttle;
struct throttle_charge no_charge;
struct task_note newborn;

/* Several tasks wait through one throttling, and in several queues if cgroups below have the controller. */
static __always_inline void charge_throttle(struct account_data *account, struct throttle *last, __u64 queued,
                                            __u64 overlap)
{
    __u64 key = (__u64)account->number << 32 | bpf_get_smp_processor_id();
    struct throttle_charge *charge = bpf_map_lookup_elem(&throttle_charges, &key);
    if (!charge) {
        bpf_map_update_elem(&throttle_charges, &key, &no_charge, BPF_ANY);
        charge = bpf_map_lookup_elem(&throttle_charges, &key);
    }
    if (!charge)
        return;
    __u64 paid = queued < charge->until ? excess(charge->total, last->charged_before) : 0;
    if (overlap > paid) {
        __sync_fetch_and_add(&account->totals.sums[SUM_THROTTLED], overlap - paid);
        charge->total += overlap - paid;
        charge->until = last->end > charge->until ? last->end : charge->until;
    }
    last->charged_now = charge->total;
}

/*
 * The kernel counts time throttled as waiting, and tells only a queue's total of it. The first task to run
 * after a release sees that total change. `ret` gets the part of the last throttling since `queued`.
 */
__noinline int take_throttle(__u32 place, const struct turn *turn, const struct task_note *note, __u64 queued,
                             struct span *ret)
{
    const struct cpu_state *state = this_cpu();
    struct account_data *account = state ? payer_at(state, place) : 0;
    if (!account || !turn || !note || !ret)
        return 0;
    struct queue_key key = { turn->queue, account->number };
    struct throttle *last = bpf_map_lookup_elem(&throttles, &key);
    if (!last) {
        bpf_map_update_elem(&throttles, &key, &no_throttle, BPF_ANY);
        last = bpf_map_lookup_elem(&throttles, &key);
        if (!last)
            return 0;
        /* It may have been pushed out of the map, and its earlier throttling is not this wait's. */
        last->total = note->queue == turn->queue ? note->throttled_time : 0;
    }
    if (last->total != turn->throttled_time) {
        /* A total that falls is that of a new queue at the same address. */
        last->length = turn->throttled_time - (turn->throttled_time > last->total ? last->total : 0);
        last->total = turn->throttled_time;
        last->end = turn->arrival;
        last->charged_before = last->charged_now;
    }
    *ret = (struct span){ last->end, least_of(last->length, excess(last->end, queued)) };
    charge_throttle(account, last, queued, ret->length);
    return 0;
}

/* `note` is of the end of the task's last turn, or has no arrivals if that is not known. */
__noinline int account_arrival(const struct turn *turn, const struct task_note *note)
{
    const struct cpu_state *state = this_cpu();
    if (!state || !turn || !note)
        return 0;
    bool is_known = note->arrivals + 1 == turn->arrivals;
    __u64 here = state->queued_here ? excess(turn->arrival, state->queued_here) : ~0ULL;
    __u64 wait = is_known ? excess(turn->run_delay, note->run_delay) : state->queued_here ? here : 0;
    __u64 queued = turn->arrival - wait;

    if (is_known && note->stalls & 1 << STALL_IO)
        add_stall(STALL_IO, note->left_at, queued, note->stalls_then[STALL_IO]);
    if (is_known && note->stalls & 1 << STALL_MEMORY)
        add_stall(STALL_MEMORY, note->left_at, queued, note->stalls_then[STALL_MEMORY]);

    struct span last = { 0 }; /* the innermost account's, in the end */
    for (__u32 i = 0; turn->queue && i < NESTED_MAX && i < state->running.count; i++)
        take_throttle(i, turn, note, queued, &last);
    __u64 throttled = last.length;
    /* One that stayed in the queue may have waited through several, or have been moved since. */
    if (is_known && note->queue && queued <= note->left_at + 100000) {
        struct cfs_rq *queue = (void *)note->queue;
        throttled = excess(THROTTLED_TIME(queue, BPF_CORE_READ), note->throttled_time);
    }
    struct wait net = { .length = excess(wait, throttled), .end = turn->arrival };
    net.after_throttle = least_of(net.length, last.length ? least_of(here, excess(net.end, last.end)) : here);
    net.throttle_start = last.end - last.length;
    if (last.length)
        net.before_throttle =
            least_of(net.length - net.after_throttle, excess(here, net.end - net.throttle_start));
    for (__u32 i = 0; net.length > 0 && i < NESTED_MAX && i < state->running.count; i++)
        add_wait_to(i, &net);
    return 0;
}

__noinline int account_turn(const struct turn *turn)
{
    struct cpu_state *state = this_cpu();
    if (!state || !turn)
        return 0;
    __u32 pid = turn->pid;
    struct task_note *note = bpf_map_lookup_elem(&task_notes, &pid);
    if (!note || (turn->arrivals == 1 && note->arrivals != 1) || note->run_delay > turn->run_delay) {
        bpf_map_update_elem(&task_notes, &pid, &newborn, BPF_ANY);
        note = bpf_map_lookup_elem(&task_notes, &pid);
    }
    const struct account_data *account = innermost_payer(state);
    if (!note || !account)
        return 0;

    const __u64 *before = state->has_task_sums ? state->task_sums : note->sums;
    for (__u32 i = 0; i < TASK_SUMS && (state->has_task_sums || turn->arrivals - note->arrivals <= 1); i++)
        state->unpaid.sums[i] += turn->sums[i] - before[i];
    if (note->arrivals != turn->arrivals)
        account_arrival(turn, note);

    note->arrivals = turn->arrivals;
    note->run_delay = turn->run_delay;
    __builtin_memcpy(note->sums, turn->sums, sizeof note->sums);
    note->queue = turn->queue;
    note->throttled_time = turn->throttled_time;
    note->left_at = turn->now;
    note->stalls = turn->stalls;
    note->stalls_then[STALL_IO] = account->totals.sums[SUM_IO_STALL];
    note->stalls_then[STALL_MEMORY] = account->totals.sums[SUM_MEMORY_STALL];
    return 0;
}

static __always_inline void account_task(struct cpu_state *state, struct task_struct *task, bool leaves)
{
    struct turn turn = { .pid = (__u32)task->pid };
    state->has_exit |= (task->flags & PF_EXITING) != 0;
    read_task_sums(task, turn.sums);
    if (has_waits(task)) {
        turn.now = queue_clock(task);
        turn.arrivals = task->sched_info.pcount;
        turn.arrival = task->sched_info.last_arrival;
        turn.run_delay = task->sched_info.run_delay;
        turn.throttled_time = THROTTLED_TIME(task->se.cfs_rq, LOAD);
        turn.queue = turn.throttled_time ? as_number(task->se.cfs_rq) : 0;
    }
    // NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): libbpf's macro has a case for every real size
    if (leaves && BPF_CORE_READ_BITFIELD(task, in_iowait))
        turn.stalls |= 1 << STALL_IO;
    if (leaves && bpf_core_field_exists(task->in_memstall) && BPF_CORE_READ_BITFIELD(task, in_memstall))
        turn.stalls |= 1 << STALL_MEMORY;
    // NOLINTEND(clang-analyzer-core.uninitialized.Assign)
    account_turn(&turn);
}

/* A task that reclaims memory is stalled while it is on the CPU, too. This changes nothing of the CPU's
 * state. */
static __always_inline int note_reclaim(bool ends)
{
    __u32 pid = (__u32)bpf_get_current_pid_tgid();
    const struct cpu_state *state = this_cpu();
    const struct account_data *account = state ? innermost_payer(state) : 0;
    struct task_note *note = account ? bpf_map_lookup_elem(&task_notes, &pid) : 0;
    if (!note || state->task != bpf_get_current_task())
        return 0;
    __u64 now = bpf_ktime_get_ns();
    if (ends && note->reclaim_began)
        add_stall(STALL_MEMORY, note->reclaim_began - state->clock_offset, now - state->clock_offset,
                  note->stall_at_reclaim);
    note->reclaim_began = ends ? 0 : now;
    note->stall_at_reclaim = account->totals.sums[SUM_MEMORY_STALL];
    return 0;
}
