/* Where the kernel, and the collector, call the BPF program. It keeps an account for each watched cgroup. */
#include "lib/accounting/first_process.bpf.h"

/* The kernel offers its helpers for perf events only to programs that declare this. */
char declared_license[] SEC("license") = "GPL";

/* How long a kernel must report every switch before it is trusted to, in nanoseconds. */
#define PROBATION (600ULL * 1000000000)

SEC("tp_btf/sched_switch")
int on_switch(struct task_struct **arguments)
{
    struct cpu_state *state = this_cpu();
    if (state)
        switch_tasks(state, arguments[1], arguments[2]);
    return 0;
}

/* A task that runs on another CPU is settled there, by the collector, as soon as it hears of the move. */
SEC("tp_btf/cgroup_attach_task")
int on_move(struct task_struct **arguments)
{
    struct cpu_state *state = this_cpu();
    struct task_struct *task = arguments[2];
    if (state)
        settle(state, SETTLE_TO_LAST_TICK);

    __u64 nothing = 0;
    bool runs_elsewhere =
        (__u64)task != bpf_get_current_task() && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
    if (runs_elsewhere || task->signal->nr_threads > 1)
        bpf_ringbuf_output(&moves, &nothing, sizeof nothing, 0);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(struct task_struct **arguments)
{
    note_exec(arguments[0]);
    return 0;
}

SEC("tp_btf/signal_generate")
int on_signal(void **arguments)
{
    note_signal((__u32)(__u64)arguments[0], as_number(arguments[1]), arguments[2]);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(struct task_struct **arguments)
{
    note_exit(arguments[0]);
    return 0;
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_begin")
int on_memcg_reclaim_begin(void *arguments __attribute__((unused)))
{
    return note_reclaim(false);
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_end")
int on_memcg_reclaim_end(void *arguments __attribute__((unused)))
{
    return note_reclaim(true);
}

SEC("tp_btf/mm_vmscan_direct_reclaim_begin")
int on_direct_reclaim_begin(void *arguments __attribute__((unused)))
{
    return note_reclaim(false);
}

SEC("tp_btf/mm_vmscan_direct_reclaim_end")
int on_direct_reclaim_end(void *arguments __attribute__((unused)))
{
    return note_reclaim(true);
}

/* On the collector's own CPU interrupts stay on, but none of them runs a program that changes the CPU's
 * state. */
SEC("raw_tp")
int on_command(struct bpf_raw_tracepoint_args *context)
{
    struct cpu_state *state = this_cpu();
    __u64 command = context->args[0];
    if (!state)
        return 0;

    if (command == COMMAND_PID_LEVEL)
        return (int)bpf_get_current_task_btf()->thread_pid->level;
    if (command == COMMAND_FEATURES) {
        struct task_struct *task = bpf_get_current_task_btf();
        return (reads_event_times ? FEATURE_EVENT_TIMES : 0) | (has_waits(task) ? FEATURE_WAITS : 0) |
               (bpf_core_field_exists(task->ioac.read_bytes) ? FEATURE_BYTES : 0);
    }
    if (command == COMMAND_PROBE) {
        __u64 slot = (__u64)bpf_get_smp_processor_id() * SHARED_SLOTS + SHARED_SENTINEL_SLOT;
        return (__s64)bpf_perf_event_read(&events, slot) >= 0;
    }
    epoch++;
    settle(state, command == COMMAND_SETTLE ? (enum settling)context->args[1] : SETTLE_TO_NOW);
    if (command == COMMAND_CONFIGURE) {
        state->slots = (__u32)context->args[1];
        state->timed_slots = (__u32)context->args[2];
        __builtin_memset(state->last, 0, sizeof state->last);
        __builtin_memset(state->unpaid.events, 0, sizeof state->unpaid.events);
        read_slots(&state->unpaid, true);
        state->wary_until = state->slots ? state->now + PROBATION : 0;
    }
    return 0;
}
