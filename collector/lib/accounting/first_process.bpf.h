/* A container's first process: when it executes the program, who stops it, and how it ends. */
#pragma once

#include "lib/accounting/turns.bpf.h"

/* signal(7): the same on x86-64 and arm64. */
#define SIGINT 2
#define SIGQUIT 3
#define SIGKILL 9
#define SIGTERM 15
#define SI_USER 0
#define SI_QUEUE (-1)

/* What the kernel passes in place of a siginfo. */
#define SEND_SIG_NOINFO 0
#define SEND_SIG_PRIV 1

__noinline int first_process_at(__u64 task, __u64 cgroup, __u32 level)
{
    int index = account_of_ancestor(cgroup, level);
    const struct account_data *account = account_at((__u32)index);
    return account && account->first_pid &&
           account->first_pid == pid_at_level((void *)task, account->pid_level);
}

/* The level of the watched cgroup whose first process has this task, or 0. */
__noinline int level_of_first_process(__u64 task, __u64 cgroup, __u32 depth)
{
    for (__u32 level = 1; level <= LEVELS_MAX && level <= depth; level++)
        if (first_process_at(task, cgroup, level))
            return (int)level;
    return 0;
}

static __always_inline struct account_data *account_of_first_process(struct task_struct *task,
                                                                     __u32 *ret_level)
{
    struct cgroup *cgroup = cgroup_of(task);
    __u64 number = as_number(cgroup);
    *ret_level = (__u32)level_of_first_process(as_number(task), number, (__u32)cgroup->level);
    return *ret_level ? account_at((__u32)account_of_ancestor(number, *ret_level)) : 0;
}

/* The totals as of now, without a change to the CPU's state: an interrupt may come at any moment. */
static __always_inline void note_setup(const struct cpu_state *state, struct account_data *account,
                                       struct task_struct *task)
{
    struct account_totals *setup = &account->setup;
    bool is_known = state->task == (__u64)task;
    account->exec_estimate = runtime_since_tick(state, task);
    __u64 runtime = task->se.sum_exec_runtime + (__u64)account->exec_estimate;
    setup->time = account->totals.time + (is_known ? state->unpaid.time : 0) +
                  (__s64)(runtime - (is_known ? state->runtime : runtime_at_arrival(task)));
    setup->switches = account->totals.switches + (is_known ? state->unpaid.switches : 0);
    __u64 sums[TASK_SUMS];
    read_task_sums(task, sums);
    for (__u32 i = 0; i < SUM_COUNT; i++)
        setup->sums[i] = account->totals.sums[i] + (is_known ? state->unpaid.sums[i] : 0);
    for (__u32 i = 0; i < TASK_SUMS && is_known && state->has_task_sums; i++)
        setup->sums[i] += sums[i] - state->task_sums[i];
    account->exec_clock = queue_clock(task);
    read_slots(setup, false);
    for (__u32 i = 0; i < SHARED_EVENTS_MAX && state->slots >> i; i++)
        add_event(&setup->events[i], &account->totals.events[i]);
    if (account->setup_slot)
        read_setup_events(account->setup_slot - 1, account->setup_events, false);
}

static __always_inline void note_exec(struct task_struct *task)
{
    __u32 level;
    const struct cpu_state *state = this_cpu();
    struct account_data *account = account_of_first_process(task, &level);
    if (!state || !account || account->phase != PHASE_SETUP)
        return;

    __u32 sequence = *(const volatile __u32 *)&state->sequence;
    note_setup(state, account, task);
    if (sequence != *(const volatile __u32 *)&state->sequence) {
        __builtin_memset(account->setup.events, 0, sizeof account->setup.events);
        note_setup(state, account, task);
    }
    account->phase = PHASE_EXECUTED;
}

/* Only those of a process outside the container can stop it. The kernel's own kill undoes a stop. */
static __always_inline void note_signal(__u64 signal, __u64 info, struct task_struct *task)
{
    struct {
        int number, error, code;
    } head = { 0 };
    if (info == SEND_SIG_PRIV && signal != SIGKILL)
        return;
    if (info > SEND_SIG_PRIV && (bpf_probe_read_kernel(&head, sizeof head, (void *)info) != 0 ||
                                 (head.code != SI_USER && head.code != SI_QUEUE)))
        return;
    /* Runtimes signal their own threads all the time. */
    struct task_struct *sender = bpf_get_current_task_btf();
    if (info != SEND_SIG_PRIV && cgroup_of(sender) == cgroup_of(task))
        return;
    /* When a pid namespace's first process exits, the kernel kills all others, and its own last threads. */
    if (info == SEND_SIG_PRIV && sender->flags & PF_EXITING)
        return;

    __u32 level;
    struct account_data *account = account_of_first_process(task, &level);
    struct cgroup *cgroup = cgroup_of(sender);
    if (!account || account->phase == PHASE_SETUP)
        return;
    if (info == SEND_SIG_PRIV) {
        account->was_stopped = account->last_signal = 0;
    } else if ((__u32)cgroup->level < level ||
               ancestor_id((void *)as_number(cgroup), level) != account->cgroup_id) {
        account->was_stopped |= signal == SIGINT || signal == SIGKILL || signal == SIGTERM;
        account->last_signal = (__u8)signal;
    }
}

/* Any other signal may be an image's STOPSIGNAL, or only ask for a thread dump or a reload. */
static __always_inline bool ends_by(__u32 signal, __u32 status)
{
    return signal &&
           ((status & 0x7f) == signal || status == (128 + signal) << 8 || (signal == SIGQUIT && !status));
}

static __always_inline void note_exit(struct task_struct *task)
{
    __u32 level;
    struct signal_struct *process = task->signal;
    struct account_data *account = process->live.counter == 0 ? account_of_first_process(task, &level) : 0;
    if (!account)
        return;
    account->exit_status = (__u32)(process->flags & SIGNAL_GROUP_EXIT ? process->group_exit_code
                                                                      : task->group_leader->exit_code);
    account->was_stopped |= ends_by(account->last_signal, account->exit_status);
    account->has_exited = true;
    account->first_pid = 0;
}
