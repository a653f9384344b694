/* The user registers that a sample with stacks has: 64 bits each, in the order of their bits in the mask. */
#pragma once

#include <asm/perf_regs.h>
#include <stdint.h>

#if defined(__x86_64__)
/* All but the flags and the segments. */
#define USER_REGISTERS_MASK (((UINT64_C(1) << (PERF_REG_X86_IP + 1)) - 1) | UINT64_C(0xff) << PERF_REG_X86_R8)
#define USER_REGISTERS 17
#define USER_REGISTER_IP PERF_REG_X86_IP
#elif defined(__aarch64__)
#define USER_REGISTERS_MASK ((UINT64_C(1) << (PERF_REG_ARM64_PC + 1)) - 1)
#define USER_REGISTERS 33
#define USER_REGISTER_IP PERF_REG_ARM64_PC
#else
#error "ociperf knows the registers of x86-64 and arm64 only"
#endif
