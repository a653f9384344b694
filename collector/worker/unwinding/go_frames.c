#include "worker/unwinding/go_frames.h"

#include "lib/base/memory.h"

#include <stdlib.h>

bool go_frames_add(struct go_frames *frames, uint64_t start, int32_t size)
{
    if (start > UINT32_MAX || frames->count == GO_FRAME_ROWS_MAX ||
        (frames->count > 0 && start < frames->rows[frames->count - 1].start))
        return false;
    if (frames->count > 0 && start == frames->rows[frames->count - 1].start)
        frames->rows[frames->count - 1].size = size;
    else
        *ARRAY_APPEND(frames->rows, frames->count) = (struct go_frame_row){ (uint32_t)start, size };
    return true;
}

void go_frames_release(struct go_frames *frames)
{
    free(frames->rows);
    *frames = (struct go_frames){ 0 };
}

int32_t go_frames_size(const struct go_frames *frames, uint64_t address)
{
    uint64_t offset = address - frames->text;
    size_t low = 0, high = frames->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (frames->rows[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low == 0 || low == frames->count ? GO_FRAME_UNKNOWN : frames->rows[low - 1].size;
}

struct frame_rule go_frames_rule(const struct go_frames *frames, uint64_t address)
{
    int32_t size = go_frames_size(frames, address);
    if (size == GO_FRAME_UNKNOWN)
        return (struct frame_rule){ .kind = RULE_NONE };
    if (size == GO_FRAME_OUTERMOST)
        return (struct frame_rule){ .kind = RULE_OUTERMOST };
    if (size < 0 || size > (HAS_LINK_REGISTER ? INT16_MAX : INT32_MAX / 2))
        return (struct frame_rule){ .kind = RULE_DEAD_END };

    struct frame_rule rule = { .kind = RULE_OFFSETS, .cfa_register = REGISTER_SP, .cfa_offset = size };
    if (HAS_LINK_REGISTER) {
        rule.saved_at[PRESERVED_RETURN] = (int16_t)-size;
    } else {
        rule.cfa_offset += 8;
        rule.saved_at[PRESERVED_RETURN] = -8;
        rule.saved_at[PRESERVED_FP] = size > 0 ? -16 : 0;
    }
    return rule;
}
