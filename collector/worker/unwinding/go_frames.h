/*
 * The size of a Go function's frame at each of its instructions. Go has no .eh_frame, and its frame pointers
 * would skip a leaf's caller, and on arm64 lie just below the copy of the stack.
 */
#pragma once

#include "worker/unwinding/frame_step.h"

/* A program with more goes by frame pointer. */
#define GO_FRAME_ROWS_MAX (4 * 1024 * 1024)

/* In the place of a size. */
enum {
    GO_FRAME_UNKNOWN = -1,
    GO_FRAME_DEAD_END = -2, /* it switches stacks, or nobody called it */
    GO_FRAME_OUTERMOST = -3,
    GO_FRAME_SWITCH = -4,     /* its callers are on another stack, to which the frame pointer leads */
    GO_FRAME_BARE_SWITCH = -5 /* and it makes no frame, so that skips the first of them */
};

struct go_frame_row {
    uint32_t start; /* from `text`; it holds until the next row's */
    int32_t size;
};

/* Starts zeroed. */
struct go_frames {
    uint64_t text;
    struct go_frame_row *rows;
    size_t count;
};

/* False, and nothing is added, if the row is out of order or one too many. */
bool go_frames_add(struct go_frames *frames, uint64_t start, int32_t size);
void go_frames_release(struct go_frames *frames);

int32_t go_frames_size(const struct go_frames *frames, uint64_t address);
struct frame_rule go_frames_rule(const struct go_frames *frames, uint64_t address);
