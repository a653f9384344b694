/* The frame that arm64's kernel builds for a signal handler. Its trampoline has no call-frame information. */
#pragma once

#include "worker/unwinding/frame.h"

/* False unless `frame` is the trampoline's. Always false on x86-64, where the C library describes it. */
bool signal_frame_step(const struct stack_copy *stack, const struct frame *frame, struct frame *caller);
