#include "worker/pending_stacks.h"

#include "lib/base/memory.h"
#include "lib/profile/pprof.h"
#include "lib/profile/scaffolding.h"

#define PENDING_BYTES_MAX (16 * MIB)

/* Less than the 10 s that clients wait. */
#define PATIENCE (7 * SECOND)

struct pending_stack {
    STAILQ_ENTRY(pending_stack) link;
    struct profile_stack stack;
    uint64_t weight;
    uint64_t since;
    bool is_sliced; /* it is in a slice already, as it was then */
    char comm[TASK_NAME_SIZE], process[TASK_NAME_SIZE];
    const struct lookup *lookups[]; /* and then the frames */
};

static size_t bytes_of(size_t depth)
{
    return sizeof(struct pending_stack) + depth * (sizeof(struct lookup *) + sizeof(uint32_t));
}

static bool is_complete(const struct lookup *const *lookups, size_t depth)
{
    for (size_t i = 0; i < depth; i++)
        if (lookups[i] && lookups[i]->count == 0)
            return false;
    return true;
}

/* `profile` is the session's, or a copy of it whose frames have other numbers. It or `slice` may be NULL. */
static void add_to(struct profile *profile, struct slice *slice, const struct session *session,
                   struct profile_stack stack, const struct lookup *const *lookups, uint64_t weight)
{
    uint32_t frames[PROFILE_DEPTH_MAX + 1];
    size_t depth = 0;
    for (size_t i = 0; i < stack.depth; i++) {
        bool is_answered = lookups[i] && lookups[i]->count > 0;
        for (size_t j = 0; j < (is_answered ? lookups[i]->count : 1) && depth < ARRAY_SIZE(frames); j++)
            frames[depth++] = is_answered ? lookups[i]->frames[j] : stack.frames[i];
    }
    stack.frames = frames;
    stack.depth = depth;
    if (slice && session->has_slices)
        slice_add(slice, session->profile, stack, weight);
    if (!profile || session->is_continuous)
        return;

    for (size_t i = 0; i < depth && profile != session->profile; i++)
        frames[i] = profile_number_frame(profile, profile_frame_at(session->profile, frames[i]));
    if (profile_is_crowded(profile))
        stack.depth = scaffolding_fold(profile, &stack, frames);
    profile_add(profile, &stack, 1, weight);
}

static void finish_first(struct session *session)
{
    AUTO_FREE struct pending_stack *first = STAILQ_FIRST(&session->pending);
    STAILQ_REMOVE_HEAD(&session->pending, link);
    session->pending_bytes -= bytes_of(first->stack.depth);
    add_to(session->profile, first->is_sliced ? NULL : &session->slice, session, first->stack, first->lookups,
           first->weight);
}

static void warn_of_delay(struct session *session)
{
    if (!session->warned_of_delay)
        session_warn(session, "debug information was slow to come: until it has been read, samples lack "
                              "lines and inlined functions");
    session->warned_of_delay = true;
}

void pending_stacks_add(struct session *session, const struct profile_stack *stack,
                        const struct lookup *const *lookups, uint64_t weight)
{
    if (is_complete(lookups, stack->depth)) {
        add_to(session->profile, &session->slice, session, *stack, lookups, weight);
        return;
    }

    struct pending_stack *pending = must_calloc(1, bytes_of(stack->depth));
    *pending = (struct pending_stack){ .stack = *stack, .weight = weight, .since = clock_monotonic() };
    snprintf(pending->comm, sizeof pending->comm, "%s", stack->comm);
    snprintf(pending->process, sizeof pending->process, "%s", stack->process ?: "");
    pending->stack.comm = pending->comm;
    pending->stack.process = pending->process;
    memcpy(pending->lookups, lookups, stack->depth * sizeof(struct lookup *));
    pending->stack.frames =
        memcpy(pending->lookups + stack->depth, stack->frames, stack->depth * sizeof(uint32_t));
    STAILQ_INSERT_TAIL(&session->pending, pending, link);
    session->pending_bytes += bytes_of(stack->depth);

    while (session->pending_bytes > PENDING_BYTES_MAX) {
        warn_of_delay(session);
        finish_first(session);
    }
}

void pending_stacks_advance(struct session *session)
{
    for (const struct pending_stack *first;
         (first = STAILQ_FIRST(&session->pending)) && is_complete(first->lookups, first->stack.depth);)
        finish_first(session);
}

uint64_t pending_stacks_deadline(const struct session *session)
{
    return STAILQ_EMPTY(&session->pending) ? 0 : STAILQ_FIRST(&session->pending)->since + PATIENCE;
}

void pending_stacks_write_all(struct session *session, struct buffer *out)
{
    if (STAILQ_EMPTY(&session->pending)) {
        if (profile_samples(session->profile) > 0)
            pprof_write_stacks(session->profile, out);
        return;
    }

    AUTO(profile) *copy = profile_new();
    AUTO_BUFFER struct buffer finished = { 0 };
    pprof_write_stacks(session->profile, &finished);
    pprof_read_stacks(finished.data, finished.length, copy, &(struct error){ 0 });
    const struct pending_stack *pending;
    STAILQ_FOREACH(pending, &session->pending, link)
    add_to(copy, NULL, session, pending->stack, pending->lookups, pending->weight);
    warn_of_delay(session);
    pprof_write_stacks(copy, out);
}

void pending_stacks_add_to_slice(struct session *session)
{
    for (struct pending_stack *each = STAILQ_FIRST(&session->pending); each; each = STAILQ_NEXT(each, link)) {
        if (!each->is_sliced)
            add_to(NULL, &session->slice, session, each->stack, each->lookups, each->weight);
        each->is_sliced = true;
        warn_of_delay(session);
    }
}

void pending_stacks_release(struct session *session)
{
    while (!STAILQ_EMPTY(&session->pending))
        finish_first(session);
}
