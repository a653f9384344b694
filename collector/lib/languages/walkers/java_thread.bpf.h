/* Finds the sampled thread's JavaThread. */
#pragma once

#include "lib/languages/walkers/java_state.bpf.h"

#define JAVA_THREADS_MAX 3072
#define JAVA_HINTS 2048

/* What the last search for a thread found. It is always checked, so threads may share one. */
struct java_hint {
    __u32 tid;
    __u32 end; /* how far it had come towards its end: that changes before it is freed */
    __u64 thread;
    __u64 absent_from; /* a digest of the list that lacked it */
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, JAVA_HINTS);
    __type(key, __u32);
    __type(value, struct java_hint);
} java_hints SEC(".maps");

static __always_inline bool java_take_thread(struct walk *walk, __u64 thread)
{
    __u64 base = READ(__u64, thread + JAVA_LAYOUT->thread_stack_base), sp = SP(walk->registers);
    if (base <= sp || base - sp > READ(__u64, thread + JAVA_LAYOUT->thread_stack_size))
        return false;
    JAVA_STATE->thread = thread;
    JAVA_STATE->stack_base = base;
    JAVA_STATE->stage = JAVA_INNERMOST;
    return true;
}

/* Gives the digest of the list, in which a new thread comes last, or in 11 first. */
static __always_inline __u64 java_begin_list(struct walk *walk)
{
    const struct java_layout *layout = JAVA_LAYOUT;
    struct java_walk *state = JAVA_STATE;
    __u64 list = READ(__u64, layout->threads), length = READ(__u32, list + layout->list_length);
    state->stage = JAVA_THREADS;
    state->left = layout->thread_next ? JAVA_THREADS_MAX : at_most(length, JAVA_THREADS_MAX);
    state->next =
        layout->thread_next ? layout->threads : READ(__u64, list + layout->list_threads) + 8 * length - 8;

    /* The time makes up for addresses that are used again. */
    return state->next + (READ(__u64, state->next) << 16) + (bpf_ktime_get_ns() >> 27 << 48);
}

/* Generated code has its thread in a register. Else the list needs no knowledge of thread-local storage. */
__noinline int java_find_thread(struct walk *walk)
{
    __u32 tid = (__u32)bpf_get_current_pid_tgid();
    struct java_hint *hint = bpf_map_lookup_elem(&java_hints, &(__u32){ tid % JAVA_HINTS });
    if (!walk || !hint)
        return WALK_CUT;
    const struct java_layout *layout = JAVA_LAYOUT;
    struct java_walk *state = JAVA_STATE;
    __u64 thread = JAVA_THREAD(walk->registers);

    if (state->stage == JAVA_THREADS) {
        thread = state->left-- > 0 ? READ(__u64, state->next) : 0;
        state->next = layout->thread_next ? thread + layout->thread_next : state->next - 8;
        if (!thread) {
            *hint = (struct java_hint){ tid, .absent_from = state->digest };
            return WALK_WHOLE;
        }
        if (!java_take_thread(walk, thread))
            return WALK_ON;
    } else if (!java_is_generated(walk, PC(walk->registers)) || !java_take_thread(walk, thread)) {
        thread = hint->thread;
        if (hint->tid != tid || READ(__u32, thread + layout->thread_end) != hint->end ||
            !java_take_thread(walk, thread)) {
            state->digest = java_begin_list(walk);
            return hint->tid == tid && hint->absent_from == state->digest ? WALK_WHOLE : WALK_ON;
        }
    }
    *hint = (struct java_hint){ tid, READ(__u32, thread + layout->thread_end), thread, 0 };
    return WALK_ON;
}
