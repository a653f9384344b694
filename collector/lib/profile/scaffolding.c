#include "lib/profile/scaffolding.h"

#include "lib/profile/selection.h"

void scaffolding_mark(const struct profile *profile, const struct profile_stack *stack, bool *ret_stays)
{
    size_t outermost = SIZE_MAX, innermost_own = SIZE_MAX;
    for (size_t i = 0; i < stack->depth; i++) {
        const struct profile_frame *frame = profile_frame_at(profile, stack->frames[i]);
        if (frame->role == ROLE_SCAFFOLDING || language_of_frame_file(frame->file) == LANGUAGE_NONE)
            continue;
        outermost = i;
        if (frame->role == ROLE_PLAIN)
            innermost_own = MIN(innermost_own, i);
    }
    for (size_t i = 0; i < stack->depth; i++) {
        enum frame_role role = profile_frame_at(profile, stack->frames[i])->role;
        ret_stays[i] =
            outermost == SIZE_MAX ||
            (i <= outermost && (role == ROLE_PLAIN || (role == ROLE_RUNTIME && i < innermost_own)));
    }
}

size_t scaffolding_fold(const struct profile *profile, const struct profile_stack *stack, uint32_t *frames)
{
    bool stays[PROFILE_DEPTH_MAX] = { false };
    size_t count = 0;

    /* A deeper one must still be seen to be cut. */
    if (stack->depth <= PROFILE_DEPTH_MAX)
        scaffolding_mark(profile, stack, stays);
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->depth > PROFILE_DEPTH_MAX || stays[i])
            frames[count++] = stack->frames[i];
    return count;
}

struct profile *scaffolding_fold_all(const struct profile *profile)
{
    struct profile *folded = profile_new();
    for (size_t i = 0; i < profile_entry_count(profile); i++) {
        uint32_t frames[PROFILE_DEPTH_MAX];
        struct profile_entry entry = *profile_entry_at(profile, i);
        entry.stack.depth = scaffolding_fold(profile, &entry.stack, frames);
        entry.stack.frames = frames;
        profile_copy_entry(folded, profile, &entry);
    }
    return folded;
}
