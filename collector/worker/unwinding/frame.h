/* What is known of a thread at one frame of its stack. */
#pragma once

#include "worker/unwinding/architecture.h"

#include <stdbool.h>
#include <string.h>

struct stack_copy {
    uint64_t start; /* the address of its first byte */
    const unsigned char *bytes;
    size_t size;
    bool *overran; /* if it is not NULL, it is set by a read of the stack's part that was not copied */
};

struct frame {
    uint64_t registers[FRAME_REGISTERS];
    uint64_t known;   /* a bit for each register */
    bool interrupted; /* by the sample or a signal: it stands at any instruction, not after a call */
};

/* The usual limit of a stack. An address further off is no part of it. */
#define STACK_REACH ((uint64_t)8 << 20)

static inline bool stack_read(const struct stack_copy *stack, uint64_t address, uint64_t *ret)
{
    uint64_t offset = address - stack->start;
    if (stack->size < sizeof(*ret) || offset > stack->size - sizeof(*ret)) {
        if (stack->overran && offset < STACK_REACH)
            *stack->overran = true;
        return false;
    }
    memcpy(ret, stack->bytes + offset, sizeof(*ret));
    return true;
}

static inline bool frame_get(const struct frame *frame, uint64_t number, uint64_t *ret)
{
    if (number >= FRAME_REGISTERS || !(frame->known >> number & 1))
        return false;
    *ret = frame->registers[number];
    return true;
}

static inline void frame_set(struct frame *frame, unsigned number, uint64_t value)
{
    frame->registers[number] = value;
    frame->known |= UINT64_C(1) << number;
}
