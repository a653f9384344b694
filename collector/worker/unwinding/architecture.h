/* What unwinding must know of the processor. Registers go by their DWARF numbers. */
#pragma once

#include "lib/kernel/registers.h"

#include <elf.h>

/* Positions in preserved_registers. */
#define PRESERVED_RETURN 0
#define PRESERVED_FP 1

#if defined(__x86_64__)

#define ELF_MACHINE EM_X86_64
#define FRAME_REGISTERS 17
#define REGISTER_FP 6
#define REGISTER_SP 7
#define REGISTER_PC 16
#define REGISTER_RETURN 16 /* where call-frame information has the return address */
#define HAS_LINK_REGISTER 0

/* What a function gives back to its caller, besides the stack pointer. */
static const uint8_t preserved_registers[] = { REGISTER_RETURN, REGISTER_FP, 3, 12, 13, 14, 15 };

static inline unsigned position_in_sample(unsigned number)
{
    static const uint8_t first[] = { PERF_REG_X86_AX, PERF_REG_X86_DX, PERF_REG_X86_CX, PERF_REG_X86_BX,
                                     PERF_REG_X86_SI, PERF_REG_X86_DI, PERF_REG_X86_BP, PERF_REG_X86_SP };
    if (number == REGISTER_PC)
        return USER_REGISTER_IP;
    return number < sizeof(first) ? first[number] : number + 1;
}

static inline uint64_t without_signature(uint64_t address)
{
    return address;
}

#elif defined(__aarch64__)

#define ELF_MACHINE EM_AARCH64
#define FRAME_REGISTERS 33
#define REGISTER_FP 29
#define REGISTER_RETURN 30
#define REGISTER_SP 31
#define REGISTER_PC 32
#define HAS_LINK_REGISTER 1

static const uint8_t preserved_registers[] = {
    REGISTER_RETURN, REGISTER_FP, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28
};

static inline unsigned position_in_sample(unsigned number)
{
    return number;
}

/* Only the processor knows which bits pointer authentication uses. Without it, XPACLRI does nothing. */
static inline uint64_t without_signature(uint64_t address)
{
    register uint64_t link __asm__("x30") = address;
    __asm__("hint #7" : "+r"(link));
    return link;
}

#endif
