/* The value of a DWARF expression in call-frame information, as libdw has decoded it. */
#pragma once

#include "worker/unwinding/frame.h"

#include <elfutils/libdw.h>

struct expression_input {
    const struct frame *frame;
    const struct stack_copy *stack;
    const uint64_t *cfa; /* NULL while the canonical frame address itself is sought */
};

/* False if it is malformed, too long, branches, or needs a register or memory that is not known. */
bool frame_expression_evaluate(const Dwarf_Op *operations, size_t count, const struct expression_input *input,
                               uint64_t *ret);
