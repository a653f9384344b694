/* A sample's frames in its language, and where each belongs among the native ones. */
#pragma once

#include "lib/profile/profile.h"
#include "lib/protocol/inspector_protocol.h"
#include "worker/unwinding/unwind.h"

/* With those that are inlined. A deeper stack is cut. */
#define LANGUAGE_FRAMES_MAX 768

struct language_frames {
    struct named_chain chain;
    size_t count, placed;
    uint32_t numbers[LANGUAGE_FRAMES_MAX]; /* innermost first */
    uint64_t places[LANGUAGE_FRAMES_MAX];
    uint64_t guess; /* see ITEM_GUESS; or 0 */
    size_t resume_count;
    struct resume_point resume_points[UNWIND_DEPTH_MAX];
};

/* `answer` is the inspector's, which is not trusted, or empty. */
void language_frames_read(struct language_frames *frames, struct span answer, struct profile *profile);

/* If the chain began with a wrong guess, drops its frames and gives true: the stack is to be unwound again.
 */
bool language_frames_refute(struct language_frames *frames, const struct unwound *unwound);

/* Gives a place to those that the chain gave none. */
void language_frames_place(struct language_frames *frames, const struct unwound *unwound, bool is_whole);
