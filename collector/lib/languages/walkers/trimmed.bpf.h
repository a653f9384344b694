/* Writes a trimmed sample where the stack's top is known. Above it lie arguments, TLS or other stacks. */
#pragma once

#include "lib/languages/trimmed.h"
#include "lib/languages/walkers/walk.bpf.h"

/* A loader that is run as a command takes its own arguments off the stack, so frames may lie in their place.
 */
#define ARGUMENTS_MARGIN 256

#define GO_STACK_MIN 2048

/* A goroutine and its stack are both on Go's heap. */
#define GO_HEAP_BITS 40

struct trimmed {
    __u32 unsent; /* aligns the rest */
    struct trimmed_header header;
    __u8 stack[TRIMMED_STACK_MAX];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} trimmed_outputs SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct trimmed);
} trimmed_samples SEC(".maps");

/* Go's current goroutine starts with its stack's bounds. In other code that register holds anything. */
static __always_inline __u64 goroutine_top(__u64 goroutine, __u64 sp)
{
    struct {
        __u64 low, high;
    } stack = { 0 };
    if ((goroutine ^ sp) >> GO_HEAP_BITS == 0) /* a read that faults takes microseconds */
        read_bytes(&stack, sizeof stack, goroutine);
    __u64 size = stack.high - stack.low;
    bool is_go = size >= GO_STACK_MIN && (size & (size - 1)) == 0 && stack.high % GO_STACK_MIN == 0;
    return is_go && sp - stack.low < size ? stack.high : 0;
}

/*
 * Above TRIMMED_STACK_MAX if it is not known. No frame lies across the start of the arguments, or across the
 * thread pointer, which glibc and musl put just above a thread's stack.
 */
static __always_inline __u64 bytes_in_use(struct task_struct *task, __u64 sp, __u64 goroutine)
{
    __u64 size = task->mm->start_stack + ARGUMENTS_MARGIN - sp;
    if (size > TRIMMED_STACK_MAX)
        size = thread_pointer_of(task) - sp;
    if (size > TRIMMED_STACK_MAX)
        size = goroutine_top(goroutine, sp) - sp;
    return size > TRIMMED_STACK_MAX ? size : (size + 7) & ~7ULL;
}

/* Gives false if the event's own sample is needed. If the ring is full, that is then lost on its account. */
static __noinline int send_trimmed(struct bpf_perf_event_data *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (!task->mm) /* on arm64, a read of memory that an exit is taking apart can crash the host */
        return false;

    const bpf_user_pt_regs_t *registers = (void *)bpf_task_pt_regs(task);
    __u64 sp = 0, goroutine = 0, sampled_sp = SP(context->regs);
    bpf_probe_read_kernel(&sp, sizeof sp, &SP(*registers));
    bpf_probe_read_kernel(&goroutine, sizeof goroutine, &GOROUTINE(*registers));
    if ((__s64)sampled_sp >= 0 && sampled_sp != sp) /* a precise event has the registers of a moment ago */
        return false;

    struct perf_event *event = event_of(context);
    struct trimmed *trimmed = bpf_map_lookup_elem(&trimmed_samples, &(__u32){ 0 });
    __u64 size = bytes_in_use(task, sp, goroutine);
    if (!trimmed || size == 0 || size > TRIMMED_STACK_MAX ||
        size > BPF_CORE_READ(event, attr.sample_stack_user))
        return false;

    size = at_most(size, TRIMMED_STACK_MAX);
    trimmed->header = (struct trimmed_header){ 0, BPF_CORE_READ(event, id), context->sample_period };
    return read_bytes(trimmed->stack, size, sp) &&
           bpf_perf_event_output(context, &trimmed_outputs, BPF_F_CURRENT_CPU, &trimmed->header,
                                 sizeof trimmed->header + size) == 0;
}
