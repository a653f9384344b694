/* What the BPF program reads of the sampled task. */
#pragma once

#include "lib/languages/chain.h"

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The compiler's target is BPF, so the processor shows only in its headers. */
#ifdef PSR_MODE_EL0t
#define IS_ARM64 1
#define PC(registers) ((registers).pc)
#define SP(registers) ((registers).sp)
#define FP(registers) ((registers).regs[29])
#define GOROUTINE(registers) ((registers).regs[28])
#else
#define IS_ARM64 0
#define PC(registers) ((registers).rip)
#define SP(registers) ((registers).rsp)
#define FP(registers) ((registers).rbp)
#define GOROUTINE(registers) ((registers).r14)
#endif

/* Just the members that are used. libbpf finds them in the running kernel by their names. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kernfs_node {
    __u64 id;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
};

struct perf_cgroup {
    struct cgroup_subsys_state css;
};

struct perf_event_attr___own {
    __u32 type, sample_stack_user;
    __u64 config, sample_period, config1, config2;
};

struct perf_event {
    struct perf_cgroup *cgrp;
    struct perf_event_attr___own attr;
    __u64 id;
};

struct rq {
    __u64 clock;
};

struct cfs_rq {
    struct rq *rq;
};

struct sched_entity {
    __u64 sum_exec_runtime;
    struct cfs_rq *cfs_rq;
};

struct sched_info {
    unsigned long pcount;
    unsigned long long run_delay, last_arrival;
};

struct bpf_perf_event_data_kern {
    struct perf_event *event;
};

struct mm_struct {
    unsigned long start_code, end_code, start_stack;
};

typedef struct {
    __u32 val;
} kuid_t;

typedef struct {
    __u32 val;
} kgid_t;

typedef struct {
    __u64 val;
} kernel_cap_t;

struct user_namespace {
    struct user_namespace *parent;
    int level;
    kuid_t owner;
};

struct cred {
    kuid_t uid, euid;
    kgid_t gid, egid;
    kernel_cap_t cap_permitted;
    struct user_namespace *user_ns;
};

struct signal_struct {
    int nr_threads;
};

struct thread_struct {
#if IS_ARM64
    struct {
        unsigned long tp_value;
    } uw;
#else
    unsigned long fsbase;
#endif
};

struct task_struct {
    struct mm_struct *mm;
    struct css_set *cgroups;
    unsigned __state; // NOLINT(bugprone-reserved-identifier,cert-*): the kernel's name
    unsigned flags;
    int pid, tgid;
    struct sched_entity se;
    struct sched_info sched_info;
    struct task_struct *group_leader;
    __u64 start_time;
    __u64 self_exec_id;
    const struct cred *cred;
    struct signal_struct *signal;
    struct thread_struct thread;
};
#pragma clang attribute pop

enum cgroup_subsys_id {
    perf_event_cgrp_id
};

static __always_inline struct cgroup_subsys_state *cgroup_state_of(struct task_struct *task)
{
    struct cgroup_subsys_state **all = (void *)&task->cgroups->subsys, *state = 0;
    bpf_probe_read_kernel(&state, sizeof(void *),
                          all + bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id));
    return state;
}

/* The event that took the sample. The context that a program is given is this struct in truth. */
static __always_inline struct perf_event *event_of(void *context)
{
    return BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event);
}

/* 0 for the host's event. */
static __always_inline __u64 sampled_cgroup(void *context)
{
    struct perf_event *event = event_of(context);
    return BPF_CORE_READ(event, cgrp, css.cgroup, kn, id);
}

static __always_inline __u64 thread_pointer_of(struct task_struct *task)
{
#if IS_ARM64
    return task->thread.uw.tp_value;
#else
    return task->thread.fsbase;
#endif
}

/*
 * Whether the user could trace the task. Its layout came from a process that they could, but a process can
 * imitate the identity of another's exec.
 */
static __always_inline bool is_open_to(struct task_struct *task, __u32 user)
{
    const struct cred *cred = BPF_CORE_READ(task, cred);
    if (user == 0)
        return true;

    struct user_namespace *namespace = BPF_CORE_READ(cred, user_ns);
    for (int i = 0; i < 4 && BPF_CORE_READ(namespace, level) > 1; i++)
    namespace = BPF_CORE_READ(namespace, parent);
    if (BPF_CORE_READ(namespace, level) > 0)
        return BPF_CORE_READ(namespace, level) == 1 && BPF_CORE_READ(namespace, owner.val) == user;

    __u64 capabilities = 0;
    return bpf_core_read(&capabilities, sizeof capabilities, &cred->cap_permitted) == 0 && !capabilities &&
           BPF_CORE_READ(cred, uid.val) == user && BPF_CORE_READ(cred, euid.val) == user &&
           BPF_CORE_READ(cred, gid.val) == BPF_CORE_READ(cred, egid.val);
}
