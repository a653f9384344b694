/* Charges each turn on a CPU, and the shared engine's counts in it, to the watched cgroups that had it. */
#pragma once

#include "lib/accounting/waits.bpf.h"

/* The scheduler's tick is at most 10 ms, unless the CPU has none. */
#define SINCE_TICK_MAX (20LL * 1000000)

/* Between reads of a busy cgroup's memory counters, which all its CPUs write to. */
#define MEMORY_PAUSE 1000000

__noinline int add_payer(struct payers *payers, __u64 cgroup, __u32 level, __u32 depth)
{
    int index = account_of_ancestor(cgroup, level);
    struct account_data *account = account_at((__u32)index);
    if (!payers || !account)
        return 0;
    account->memory_cgroup = memory_cgroup_above((void *)cgroup, depth - level) ?: account->memory_cgroup;
    if (payers->count < NESTED_MAX)
        payers->accounts[payers->count++ % NESTED_MAX] = (__u32)index;
    else
        account->missed_turns = true;
    return 0;
}

__noinline int find_payers(struct payers *payers, __u64 cgroup, __u32 depth)
{
    for (__u32 level = 1; level <= LEVELS_MAX && level <= depth; level++)
        add_payer(payers, cgroup, level, depth);
    return 0;
}

static __always_inline const struct payers *payers_of(struct cpu_state *state, struct cgroup *cgroup)
{
    __u64 leaf = cgroup->kn->id;
    struct payers *payers = &state->remembered[leaf % REMEMBERED_LEAVES];
    if (payers->leaf != leaf || payers->epoch != epoch) {
        payers->leaf = leaf;
        payers->epoch = epoch;
        payers->count = 0;
        find_payers(payers, as_number(cgroup), (__u32)cgroup->level);
    }
    return payers;
}

/* What a slot's event has counted since the last charge. With `takes`, that charge is now. */
static __always_inline void read_slot(struct cpu_state *state, struct event_totals *change, __u32 slot,
                                      bool takes)
{
    __u64 key = (__u64)bpf_get_smp_processor_id() * SHARED_SLOTS + slot;
    struct bpf_perf_event_value *last = &state->last[slot], now;
    if (!reads_event_times || !(state->timed_slots >> slot & 1)) {
        __s64 value = (__s64)bpf_perf_event_read(&events, key);
        change->value = value < 0 ? 0 : (__u64)value - last->counter;
        if (takes)
            last->counter += change->value;
    } else if (bpf_perf_event_read_value(&events, key, &now, sizeof now) == 0) {
        *change = (struct event_totals){ now.counter - last->counter, excess(now.enabled, last->enabled),
                                         excess(now.enabled - now.running, last->enabled - last->running) };
        if (takes)
            *last = now;
    } else {
        *change = (struct event_totals){ 0 };
    }
}

__noinline int read_slots(struct account_totals *changes, int takes)
{
    struct cpu_state *state = this_cpu();
    for (__u32 i = 0; state && changes && i < SHARED_EVENTS_MAX && state->slots >> i; i++)
        if (state->slots >> i & 1)
            read_slot(state, &changes->events[i], i, takes);
    return 0;
}

/* Each CPU's last reading during the set-up stands: the run's own events count only while it is on that CPU.
 */
__noinline int read_setup_events(__u32 slot, __u32 count, int is_before_switch)
{
    struct setup_reading *reading = bpf_map_lookup_elem(&setup_readings, &slot);
    if (!reading)
        return 0;
    __u32 first = setup_event_key(bpf_get_smp_processor_id(), slot, 0);
    reading->is_before_switch = (__u64)is_before_switch;
    for (__u32 i = 0; i < SETUP_EVENTS_MAX && i < count; i++) {
        if (reads_event_times) {
            bpf_perf_event_read_value(&setup_events, first + i, (void *)&reading->events[i],
                                      sizeof reading->events[i]);
        } else {
            __s64 value = (__s64)bpf_perf_event_read(&setup_events, first + i);
            reading->events[i].value = (__u64)(value & ~(value >> 63)); /* 0 for an error */
        }
    }
    return 0;
}

static __always_inline void add_event(struct event_totals *sum, const struct event_totals *change)
{
    ADD(sum->value, change->value);
    ADD(sum->enabled, change->enabled);
    ADD(sum->missed, change->missed);
}

__noinline int charge(__u32 index, int is_switch)
{
    const struct cpu_state *state = this_cpu();
    struct account_data *account = account_at(index);
    if (!state || !account)
        return 0;
    account->last_ran = state->now;
    ADD(account->totals.time, state->unpaid.time);
    ADD(account->totals.switches, state->unpaid.switches);
    for (__u32 i = 0; i < SHARED_EVENTS_MAX && state->slots >> i; i++)
        add_event(&account->totals.events[i], &state->unpaid.events[i]);

    for (__u32 i = 0; i < TASK_SUMS; i++)
        add_sum(&account->totals.sums[i], state->unpaid.sums[i]);

    /* While one of its tasks is on the CPU the cgroup exists, and a runtime removes it right after the last.
     */
    struct mem_cgroup *memory = (void *)account->memory_cgroup;
    if (memory && (state->has_exit || !is_switch || state->now - account->memory_read > MEMORY_PAUSE)) {
        account->memory_read = state->now;
        account->peak_pages = BPF_CORE_READ(memory, memory.watermark);
        account->oom_kills = oom_kills_of(memory);
    }

    __u8 *ran = &account->ran_on[bpf_get_smp_processor_id() % TRACKED_CPUS];
    if (!*ran)
        *ran = true;
    if (state->missed_events)
        account->missed_events = true;
    if (account->phase == PHASE_SETUP && account->setup_slot)
        read_setup_events(account->setup_slot - 1, account->setup_events, is_switch);
    return 0;
}

static __always_inline bool is_wary(const struct cpu_state *state)
{
    return state->now < state->wary_until;
}

static __always_inline void forget_unpaid(struct cpu_state *state)
{
    state->unpaid.time = 0;
    state->unpaid.switches = 0;
    __builtin_memset(state->unpaid.sums, 0, sizeof state->unpaid.sums);
}

/* Charges those that ran until now, and goes on with these. */
__noinline int hand_over(const struct payers *next, int is_switch)
{
    struct cpu_state *state = this_cpu();
    if (!state || !next)
        return 0;
    if (state->slots && (state->running.count + next->count > 0 || is_wary(state)))
        read_slots(&state->unpaid, true);
    for (__u32 i = 0; i < NESTED_MAX && i < state->running.count; i++)
        charge(state->running.accounts[i], is_switch);
    state->running = *next;
    forget_unpaid(state);
    state->missed_events = state->has_exit = false;
    return 0;
}

/*
 * The kernels of some sandboxes report no switch away from the sandbox's own tasks. The time of the task that
 * is then found running is still the scheduler's own. All events since the last switch go to it; if they were
 * not read at that switch, it has a gap.
 */
static __always_inline void catch_up(struct cpu_state *state, struct task_struct *task)
{
    bool is_first = state->task == 0;
    state->task = (__u64)task;
    state->has_task_sums = false;
    state->queued_here = 0;
    state->runtime = is_first ? task->se.sum_exec_runtime : runtime_at_arrival(task);
    if (is_first)
        return;

    const struct payers *payers = payers_of(state, cgroup_of(task));
    if (state->running.count > 0 || !is_wary(state)) {
        bool were_read = state->running.count > 0;
        hand_over(payers, false);
        state->missed_events = !were_read && state->slots;
    }
    state->running = *payers;
    forget_unpaid(state);
    if (has_waits(task))
        note_holder(state, task->sched_info.last_arrival, task->pid == 0);
    state->wary_until = state->slots ? ~0ULL : 0;
}

static __always_inline void note_runtime(struct cpu_state *state, struct task_struct *task, __s64 estimate)
{
    state->sequence++;
    if (state->task != (__u64)task)
        catch_up(state, task);
    __u64 runtime = task->se.sum_exec_runtime + (__u64)estimate;
    state->unpaid.time += (__s64)(runtime - state->runtime);
    state->runtime = runtime;
}

/* What the running task has run since the scheduler last added it up. */
static __always_inline __s64 runtime_since_tick(const struct cpu_state *state, struct task_struct *task)
{
    __s64 time =
        (__s64)(bpf_ktime_get_ns() - state->clock_offset - queue_clock(task)) + runtime_not_added(task);
    return time > 0 && time < SINCE_TICK_MAX ? time : 0;
}

static __always_inline void settle(struct cpu_state *state, enum settling settling)
{
    struct task_struct *task = bpf_get_current_task_btf();
    note_runtime(state, task, settling == SETTLE_TO_NOW ? runtime_since_tick(state, task) : 0);
    if (state->running.count > 0)
        account_task(state, task, false);
    state->now = bpf_ktime_get_ns();
    hand_over(payers_of(state, cgroup_of(task)), false);
    note_holder(state, queue_clock(task), task->pid == 0);
    begin_task(state, task);
}

static __always_inline void switch_tasks(struct cpu_state *state, struct task_struct *previous,
                                         struct task_struct *next)
{
    note_runtime(state, previous, 0);
    if (state->running.count > 0)
        account_task(state, previous, true);
    state->unpaid.switches++;
    state->task = (__u64)next;
    state->runtime = next->se.sum_exec_runtime;

    struct cgroup *cgroup = cgroup_of(next);
    bool is_idle = next->pid == 0, is_other_cgroup = cgroup->kn->id != state->running.leaf;
    if (is_other_cgroup || (state->running.count == 0 && is_wary(state))) {
        state->now = bpf_ktime_get_ns();
        state->clock_offset = state->now - queue_clock(previous);
        hand_over(payers_of(state, cgroup), true);
    }
    if (is_other_cgroup || is_idle != state->is_idle)
        note_holder(state, queue_clock(previous), is_idle);
    begin_task(state, next);
}
