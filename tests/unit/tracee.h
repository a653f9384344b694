/*
 * A child that runs a function of the test one instruction at a time. Its calls and returns are followed, so
 * its true stack is known at each instruction without any unwinding.
 */
#pragma once

#include "worker/unwinding/unwind.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

struct call {
    uint64_t resumes_at;
    uint64_t shown_as;
};

struct tracee {
    pid_t pid;
    uint64_t registers[USER_REGISTERS];
    uint64_t pc, sp;
    unsigned char stack[64 * KIB];
    size_t stack_size;
    struct call calls[2 * UNWIND_DEPTH_MAX]; /* outermost first, from the call of the traced function */
    size_t depth;
};

#if defined(__x86_64__)

static inline void tracee_set_registers(struct tracee *tracee, const struct user_regs_struct *from)
{
    const uint64_t registers[USER_REGISTERS] = { from->rax, from->rbx, from->rcx, from->rdx, from->rsi,
                                                 from->rdi, from->rbp, from->rsp, from->rip, from->r8,
                                                 from->r9,  from->r10, from->r11, from->r12, from->r13,
                                                 from->r14, from->r15 };
    memcpy(tracee->registers, registers, sizeof(registers));
    tracee->sp = from->rsp;
}

/* At a function's first instruction. */
static inline uint64_t tracee_return_address(const struct tracee *tracee)
{
    uint64_t address;
    memcpy(&address, tracee->stack, sizeof(address));
    return address;
}

static inline bool tracee_has_called(const struct tracee *tracee, uint64_t last_pc, uint64_t last_sp)
{
    uint64_t pushed = tracee_return_address(tracee);
    return tracee->sp == last_sp - 8 && pushed - last_pc <= 15 && tracee->pc - last_pc > pushed - last_pc;
}

#else

static inline void tracee_set_registers(struct tracee *tracee, const struct user_regs_struct *from)
{
    memcpy(tracee->registers, from, sizeof(tracee->registers));
    tracee->sp = from->sp;
}

static inline uint64_t tracee_return_address(const struct tracee *tracee)
{
    return tracee->registers[PERF_REG_ARM64_LR];
}

static inline bool tracee_has_called(UNUSED const struct tracee *tracee, uint64_t last_pc,
                                     UNUSED uint64_t last_sp)
{
    const uint32_t bl = 0x94000000, blr = 0xd63f0000, instruction = *(const uint32_t *)last_pc;
    return (instruction & 0xfc000000) == bl || (instruction & 0xfffffc1f) == blr;
}

#endif

static inline void tracee_wait(struct tracee *tracee)
{
    struct user_regs_struct registers;
    struct iovec vector = { &registers, sizeof(registers) };
    int status;

    assert_int_equal(waitpid(tracee->pid, &status, 0), tracee->pid);
    assert_true(WIFSTOPPED(status) && (WSTOPSIG(status) == SIGTRAP || WSTOPSIG(status) == SIGSTOP));
    assert_int_equal(ptrace(PTRACE_GETREGSET, tracee->pid, (void *)NT_PRSTATUS, &vector), 0);
    tracee_set_registers(tracee, &registers);
    tracee->pc = tracee->registers[USER_REGISTER_IP];

    struct iovec here = { tracee->stack, sizeof(tracee->stack) },
                 there = { (void *)tracee->sp, here.iov_len };
    ssize_t size = process_vm_readv(tracee->pid, &here, 1, &there, 1, 0);
    assert_true(size > 0);
    tracee->stack_size = size;
}

static inline void tracee_resume(struct tracee *tracee, long signal_number)
{
    assert_int_equal(ptrace(PTRACE_SINGLESTEP, tracee->pid, NULL, (void *)signal_number), 0);
    tracee_wait(tracee);
}

static inline void tracee_push(struct tracee *tracee, uint64_t resumes_at, uint64_t shown_as)
{
    assert_true(tracee->depth < ARRAY_SIZE(tracee->calls));
    tracee->calls[tracee->depth++] = (struct call){ resumes_at, shown_as };
}

static inline void tracee_stop(struct tracee *tracee)
{
    if (tracee->pid > 0 && kill(tracee->pid, SIGKILL) == 0)
        waitpid(tracee->pid, NULL, 0);
    tracee->pid = 0;
}

/* Leaves it at the function's first instruction. */
static inline void tracee_start(struct tracee *tracee, void (*function)(void))
{
    tracee_stop(tracee);
    tracee->depth = 0;
    tracee->pid = fork();
    assert_true(tracee->pid >= 0);
    if (tracee->pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 &&
            kill(getpid(), SIGSTOP) == 0)
            function();
        _exit(0);
    }
    tracee_wait(tracee);
    while (tracee->pc != (uintptr_t)function)
        tracee_resume(tracee, 0);
    tracee_push(tracee, tracee_return_address(tracee), tracee_return_address(tracee) - 1);
}

/* One instruction. False once the function has returned. */
static inline bool tracee_step(struct tracee *tracee)
{
    uint64_t last_pc = tracee->pc, last_sp = tracee->sp;

    tracee_resume(tracee, 0);
    if (tracee_has_called(tracee, last_pc, last_sp))
        tracee_push(tracee, tracee_return_address(tracee), tracee_return_address(tracee) - 1);
    else if (tracee->pc == tracee->calls[tracee->depth - 1].resumes_at)
        tracee->depth--;
    return tracee->depth > 0;
}

static inline void tracee_run_to(struct tracee *tracee, void (*function)(void))
{
    while (tracee->pc != (uintptr_t)function)
        assert_true(tracee_step(tracee));
}

/* Leaves it at the handler's first instruction. */
static inline void tracee_signal(struct tracee *tracee, int signal_number)
{
    tracee_push(tracee, tracee->pc, tracee->pc);
    tracee_resume(tracee, signal_number);
    tracee_push(tracee, tracee_return_address(tracee), tracee_return_address(tracee));
}
