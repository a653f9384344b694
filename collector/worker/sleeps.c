#include "worker/sleeps.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "worker/pending_stacks.h"

#include <fnmatch.h>

/* Every sleep ends in these, so the first function before them says what it is for. */
#define SCHEDULER_FUNCTIONS "@(*schedule?(_*)?(.*)|*perf_*|finish_task_switch*|__switch_to)"

#define HELD_BYTES_MAX (64 * MIB)

/* The first place of each list is free, for the frame that marks a wait for a CPU. */
struct held_stack {
    struct profile_stack stack;
    size_t bytes;
    char comm[TASK_NAME_SIZE], process[TASK_NAME_SIZE];
    uint32_t *frames;
    const struct lookup *lookups[];
};

static void let_go(struct session *session, pid_t tid)
{
    AUTO_FREE struct held_stack *held = table_remove_number(&session->held, (uint64_t)tid);
    session->held_bytes -= held ? held->bytes : 0;
}

static bool is_schedulers(const struct session *session, uint32_t number)
{
    const struct profile_frame *frame = profile_frame_at(session->profile, number);
    return frame->name && text_equal(frame->file, PROFILE_KERNEL_FILE) &&
           fnmatch(SCHEDULER_FUNCTIONS, frame->name, FNM_EXTMATCH) == 0;
}

void sleeps_hold(struct session *session, pid_t tid, struct profile_stack stack,
                 const struct lookup *const *lookups)
{
    let_go(session, tid);
    if (session->held_bytes > HELD_BYTES_MAX)
        return;
    for (; stack.depth > 1 && is_schedulers(session, *stack.frames); stack.depth--, stack.frames++)
        lookups++;

    size_t bytes =
        sizeof(struct held_stack) + (stack.depth + 1) * (sizeof(struct lookup *) + sizeof(uint32_t));
    struct held_stack *held = must_calloc(1, bytes);
    *held = (struct held_stack){ stack, bytes, .frames = (uint32_t *)(held->lookups + stack.depth + 1) };
    snprintf(held->comm, sizeof held->comm, "%s", stack.comm);
    snprintf(held->process, sizeof held->process, "%s", stack.process ?: "");
    held->stack.comm = held->comm;
    held->stack.process = held->process;
    memcpy(held->lookups + 1, lookups, stack.depth * sizeof(struct lookup *));
    held->stack.frames = memcpy(held->frames + 1, stack.frames, stack.depth * sizeof(uint32_t));
    table_put_number(&session->held, (uint64_t)tid, held);
    session->held_bytes += bytes;
}

static uint32_t mark(struct session *session, const char *name)
{
    return profile_number_frame(session->profile,
                                &(struct profile_frame){ .name = name, .file = "[off-cpu]" });
}

void sleeps_add(struct session *session, const struct worker_slept *slept)
{
    struct held_stack *held = table_get_number(&session->held, (uint64_t)slept->tid);
    uint32_t own_frames[2] = { 0, mark(session, PROFILE_UNRECORDED) },
             *frames = held ? held->frames : own_frames;
    static const struct lookup *const no_lookups[2];
    const struct lookup *const *lookups = held ? held->lookups : no_lookups;
    struct profile_stack stack =
        held ? held->stack : (struct profile_stack){ slept->comm, frames + 1, 1, .cut = false };

    if (slept->asleep > 0)
        pending_stacks_add(session, &stack, lookups + 1, slept->asleep);
    if (slept->ready > 0) {
        frames[0] = mark(session, "[waiting for a CPU]");
        stack.frames = frames;
        stack.depth++;
        pending_stacks_add(session, &stack, lookups, slept->ready);
    }
    if (slept->is_last)
        let_go(session, slept->tid);
}

void sleeps_release(struct session *session)
{
    table_release(&session->held, free);
    buffer_release(&session->sleeper);
}
