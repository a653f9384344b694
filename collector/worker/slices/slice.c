#include "worker/slices/slice.h"

#include "lib/base/memory.h"
#include "lib/profile/pprof.h"
#include "lib/profile/scaffolding.h"

void slice_add(struct slice *slice, const struct profile *source, struct profile_stack stack, uint64_t weight)
{
    uint32_t frames[PROFILE_DEPTH_MAX + 1];
    slice->profile = slice->profile ?: profile_new();
    for (size_t i = 0; i < stack.depth; i++) {
        uint32_t number = stack.frames[i];
        while (slice->count <= number)
            *ARRAY_APPEND(slice->numbers, slice->count) = 0;
        if (slice->numbers[number] == 0)
            slice->numbers[number] =
                profile_number_frame(slice->profile, profile_frame_at(source, number)) + 1;
        frames[i] = slice->numbers[number] - 1;
    }
    stack.frames = frames;
    if (profile_is_crowded(slice->profile))
        stack.depth = scaffolding_fold(slice->profile, &stack, frames);
    profile_add(slice->profile, &stack, 1, weight);
}

void slice_write(struct slice *slice, const struct profile *source, struct buffer *out)
{
    for (size_t i = 0; i < slice->count; i++) {
        const struct profile_frame *frame = profile_frame_at(source, i);
        if (slice->numbers[i] > 0 && frame->serial > 0 && frame->name)
            profile_name_frame(slice->profile, slice->numbers[i] - 1, frame->name);
    }
    if (slice->profile)
        pprof_write_stacks(slice->profile, out);
}

void slice_release(struct slice *slice)
{
    profile_free(slice->profile);
    free(slice->numbers);
    *slice = (struct slice){ 0 };
}
