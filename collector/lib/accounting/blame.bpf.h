/* Divides a wait among those who held the CPU meanwhile. */
#pragma once

#include "lib/accounting/maps.bpf.h"

#define SCALE_ONE 1024

/* After the CPU's payers have changed. */
static __always_inline void note_holder(struct cpu_state *state, __u64 clock, bool is_idle)
{
    const struct payers *payers = &state->running;
    int innermost = is_idle ? HELD_BY_NOBODY : HELD_BY_HOST;
    if (payers->count > 0)
        innermost = (int)payers->accounts[(payers->count - 1) % NESTED_MAX];
    const struct account_data *account = account_at((__u32)innermost);
    __u32 number = account ? account->number : 0;

    state->is_idle = is_idle;
    const struct holder *last = &state->holders[state->last_holder % HOLDERS];
    if (last->innermost != innermost || last->number != number)
        state->holders[++state->last_holder % HOLDERS] =
            (struct holder){ clock, innermost, account ? (int)payers->accounts[0] : innermost, number };
}

static __always_inline int add_sum(__u64 *sum, __u64 amount)
{
    ADD(*sum, amount);
    return 0;
}

/* If all places are taken, the one with the least time loses its name. */
static __always_inline void blame_container(struct account_data *victim, const struct holder *holder,
                                            __u64 time)
{
    struct blamed *least = victim->blamed;
    for (__u32 i = 0; i < BLAMED_MAX; i++) {
        struct blamed *blamed = &victim->blamed[i];
        if (blamed->number == holder->number) {
            __sync_fetch_and_add(&blamed->time, time);
            return;
        }
        if (blamed->time < least->time)
            least = blamed;
    }
    least->time = 0;
    least->index = (__u32)holder->innermost;
    least->number = holder->number;
    least->time = time;
}

static __always_inline int blame_holder(__u32 index, const struct holder *holder, __u64 time,
                                        int is_innermost)
{
    struct account_data *victim = account_at(index);
    if (!victim || holder->innermost == HELD_BY_NOBODY)
        return 0;
    if (holder->innermost == HELD_BY_HOST)
        return add_sum(&victim->totals.sums[SUM_WAIT_FOR_HOST], time);
    if (holder->innermost == (int)index || holder->outermost == (int)index)
        return add_sum(&victim->totals.sums[SUM_WAIT_FOR_SELF], time);

    blame_container(victim, holder, time);
    struct account_data *culprit = is_innermost ? account_at((__u32)holder->innermost) : 0;
    if (culprit && culprit->number == holder->number)
        __sync_fetch_and_add(&culprit->totals.sums[SUM_WAIT_CAUSED], time);
    return 0;
}

/* A wait on its way back through the holders. */
struct blaming {
    __u64 start;
    __u64 end;   /* of the part that is left */
    __u64 scale; /* for a wait that reaches back past the oldest holder: those that are known stand for all */
    __u32 index;
    int is_innermost;
    __u32 back; /* holders from the last */
};

/* Gives 1 while a part is left. */
__noinline int blame_next(struct blaming *blaming)
{
    const struct cpu_state *state = this_cpu();
    if (!state || !blaming || blaming->back >= HOLDERS)
        return 0;
    const struct holder *holder = &state->holders[(state->last_holder - blaming->back++) % HOLDERS];
    __u64 from = holder->since > blaming->start ? holder->since : blaming->start;
    if (holder->since == 0)
        return 0;
    if (from < blaming->end) {
        blame_holder(blaming->index, holder, (blaming->end - from) * blaming->scale / SCALE_ONE,
                     blaming->is_innermost);
        blaming->end = from;
    }
    return from > blaming->start;
}

static __always_inline int blame(const struct cpu_state *state, __u32 index, __u64 end, __u64 length,
                                 int is_innermost)
{
    struct blaming blaming = { end - length, end, SCALE_ONE, index, is_innermost, 0 };
    __u64 oldest = state->holders[(state->last_holder + 1) % HOLDERS].since;
    if (oldest > blaming.start && oldest < end)
        blaming.scale = length * SCALE_ONE / (end - oldest);
    blaming.back = state->holders[state->last_holder % HOLDERS].since >= end; /* the turn that followed */
    for (__u32 i = 0; i < HOLDERS; i++)
        if (!blame_next(&blaming))
            break;
    return 0;
}
