/* At a switch out: chooses whether the sleep's stack is captured, and tells how long the last sleep took. */
#pragma once

#include "lib/languages/sleep.h"
#include "lib/languages/walkers/kernel.bpf.h"

#include <linux/perf_event.h>

/* A container's stacks are captured at most once in this time on each CPU. */
#define CPU_PAUSE 1000000ULL

/* In pauses. With less credit than the first, a capture is a matter of chance. */
#define CREDIT_CERTAIN 16
#define CREDIT_MAX 64

#define FREQUENT_CHANCE (SLEEP_CERTAIN / 16)

#define SAMPLED_PART_MIN 10000000ULL
#define SAMPLED_PART_MAX 200000000ULL

#define PF_EXITING 0x4
#define TASK_DEAD 0x80

/* An event's credit is kept here too, under its id as the recording's start. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, struct sleeper_key);
    __type(value, struct sleeper);
} sleepers SEC(".maps");

/* Gives the recording's start, or 0 for an event of another kind. */
static __always_inline __u64 off_cpu_began(struct perf_event *event)
{
    return BPF_CORE_READ(event, attr.type) == PERF_TYPE_SOFTWARE &&
                   BPF_CORE_READ(event, attr.config) == PERF_COUNT_SW_CONTEXT_SWITCHES &&
                   BPF_CORE_READ(event, attr.sample_period) == 1
               ? BPF_CORE_READ(event, attr.config1)
               : 0;
}

static __always_inline struct sleeper *sleeper_of(const struct sleeper_key *key)
{
    struct sleeper *sleeper = bpf_map_lookup_elem(&sleepers, key);
    if (sleeper)
        return sleeper;
    struct sleeper fresh = { 0 };
    bpf_map_update_elem(&sleepers, key, &fresh, BPF_NOEXIST);
    return bpf_map_lookup_elem(&sleepers, key);
}

/* It depends only on the past, so a weight that is divided by it has no bias. */
static __always_inline __u64 chance_of(struct sleeper *sleeper, __u64 now, __u64 pause)
{
    __u64 credit = sleeper->credit + (now - sleeper->sleep.began);
    sleeper->credit = credit < CREDIT_MAX * pause ? credit : CREDIT_MAX * pause;
    __u64 chance = sleeper->credit * (SLEEP_CERTAIN / CREDIT_CERTAIN) / pause;
    return chance > SLEEP_CERTAIN ? SLEEP_CERTAIN : chance ?: 1;
}

static __always_inline void spend(struct sleeper *sleeper, __u64 chance, __u64 pause)
{
    __u64 cost = chance * pause / SLEEP_CERTAIN;
    sleeper->credit -= cost < sleeper->credit ? cost : sleeper->credit;
}

static __always_inline void pool(struct sleeper *sleeper, struct sleep_change *change)
{
    __u64 part = change->length < SLEEP_POOLED_PART ? change->length : SLEEP_POOLED_PART;
    __u64 most = sleeper->sleep.sampled_part;
    sleeper->pooled += part;
    sleeper->sampled += (change->length < most ? change->length : most) - part;
    sleeper->pooled_waited += change->waited < change->length ? part * change->waited / change->length : part;
    if (!sleeper->sleep.is_captured)
        return;
    change->pooled = sleeper->pooled;
    change->pooled_waited = sleeper->pooled_waited;
    change->sampled = sleeper->sampled;
    sleeper->pooled = sleeper->pooled_waited = sleeper->sampled = 0;
}

static __always_inline void end_sleep(struct task_struct *task, struct sleeper *sleeper, __u64 began,
                                      __u64 now, __u64 queue_clock, struct sleep_change *change)
{
    __u64 arrival = task->sched_info.last_arrival;
    if (sleeper->sleep.began) {
        change->ended = sleeper->sleep;
        change->length = arrival > sleeper->queue_clock ? arrival - sleeper->queue_clock : 0;
        change->waited = task->sched_info.run_delay - sleeper->sleep.run_delay;
        pool(sleeper, change);
    } else if (task->start_time < began && now - began > queue_clock - arrival) {
        change->ended.began = began;
        change->ended.is_first = true;
        change->length = now - began - (queue_clock - arrival);
    }
}

/* Gives whether the sample is kept. `note` is zeroed, and is to be sent if its header has been filled in. */
static __always_inline bool begin_sleep(struct perf_event *event, __u64 began, struct sleep_note *note)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct sleeper_key key = { began, (__u64)task->pid }, cpu_key = { BPF_CORE_READ(event, id), 0 };
    struct sleeper *thread = sleeper_of(&key), *cpu = sleeper_of(&cpu_key);
    if (!thread || !cpu)
        return false;
    if (thread->task_start != task->start_time)
        thread->sleep.began = thread->pooled = thread->pooled_waited = thread->sampled = 0;

    __u64 now = bpf_ktime_get_ns(), queue_clock = BPF_CORE_READ(task, se.cfs_rq, rq, clock);
    __u64 pause = BPF_CORE_READ(event, attr.config2) ?: 1;
    end_sleep(task, thread, began, now, queue_clock, &note->change);

    __u64 own = chance_of(thread, now, pause), shared = chance_of(cpu, now, CPU_PAUSE);
    __u64 chance = own * shared / SLEEP_CERTAIN ?: 1, part = SAMPLED_PART_MIN * SLEEP_CERTAIN / shared;
    spend(thread, own, pause);
    spend(cpu, chance, CPU_PAUSE);
    cpu->sleep.began = now;

    struct sleep *sleep = &note->change.begun;
    sleep->began = now;
    sleep->turns = task->sched_info.pcount;
    sleep->runtime = task->se.sum_exec_runtime;
    sleep->run_delay = task->sched_info.run_delay;
    sleep->sampled_part = (__u32)(part < SAMPLED_PART_MAX ? part : SAMPLED_PART_MAX);
    sleep->chance = (__u32)chance;
    sleep->is_captured = !(task->flags & PF_EXITING) && bpf_get_prandom_u32() % SLEEP_CERTAIN < chance;
    sleep->is_frequent = own < FREQUENT_CHANCE;
    sleep->is_preempted = task->__state == 0;
    thread->sleep = *sleep;
    thread->queue_clock = queue_clock;
    thread->task_start = task->start_time;
    if (task->__state & TASK_DEAD)
        bpf_map_delete_elem(&sleepers, &key);

    const struct sleep *ended = &note->change.ended;
    if (sleep->is_captured || ended->is_captured || note->change.length > ended->sampled_part) {
        note->header.piece = SLEEP_PIECE;
        note->pid = task->tgid;
        note->tid = task->pid;
        note->header.generation = cpu_key.recording_began;
        bpf_get_current_comm(note->change.comm, sizeof note->change.comm);
    }
    return sleep->is_captured;
}
