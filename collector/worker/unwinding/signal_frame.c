#include "worker/unwinding/signal_frame.h"

#include "lib/base/macros.h"

#if defined(__aarch64__)

#include <signal.h>
#include <stddef.h>

struct kernel_signal_frame {
    siginfo_t info;
    ucontext_t context;
};

#define SAVED(member) offsetof(struct kernel_signal_frame, context.uc_mcontext.member)

/*
 * The code is not at hand, so the frame is known by its shape: the vector registers' record has a magic
 * number, and the frame pointer leads to a second copy of the interrupted frame pointer and link register.
 */
bool signal_frame_step(const struct stack_copy *stack, const struct frame *frame, struct frame *caller)
{
    struct frame saved = { .known = (UINT64_C(1) << FRAME_REGISTERS) - 1, .interrupted = true };
    uint64_t sp, fp, header, second_fp, second_link;

    if (!frame_get(frame, REGISTER_SP, &sp) || !frame_get(frame, REGISTER_FP, &fp) ||
        !stack_read(stack, sp + SAVED(__reserved), &header) || (uint32_t)header != FPSIMD_MAGIC ||
        fp < sp + sizeof(struct kernel_signal_frame) || !stack_read(stack, fp, &second_fp) ||
        !stack_read(stack, fp + sizeof(fp), &second_link))
        return false;

    /* The stack pointer and the program counter follow the general registers. */
    for (unsigned number = 0; number < FRAME_REGISTERS; number++)
        if (!stack_read(stack, sp + SAVED(regs) + number * sizeof(uint64_t), &saved.registers[number]))
            return false;
    if (saved.registers[REGISTER_FP] != second_fp || saved.registers[REGISTER_RETURN] != second_link)
        return false;
    *caller = saved;
    return true;
}

#else

bool signal_frame_step(UNUSED const struct stack_copy *stack, UNUSED const struct frame *frame,
                       UNUSED struct frame *caller)
{
    return false;
}

#endif
