/* What the BPF program reads of the kernel's own structures. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define SIGNAL_GROUP_EXIT 0x4
#define PF_EXITING 0x4

/* Just the members that are used. libbpf finds them in the running kernel by their names. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kernfs_node {
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    int level;
    struct cgroup_subsys_state *subsys[1];
    struct kernfs_node *kn;
    struct cgroup *ancestors[];
};

struct cgroup___before_6_1 {
    int level;
    __u64 ancestor_ids[];
};

struct page_counter {
    unsigned long watermark;
};

typedef struct {
    __s64 counter;
} atomic_long_t;

struct mem_cgroup {
    struct page_counter memory;
    atomic_long_t memory_events[1];
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
    int nr_threads;
    int group_exit_code;
    unsigned flags;
};

struct upid {
    int nr;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct rq {
    __u64 clock;
    __u64 clock_task;
};

struct cfs_rq {
    struct rq *rq;
    __u64 throttled_clock_self_time; /* from Linux 6.6 */
    __u64 throttled_clock_pelt_time; /* from 5.19 */
    __u64 throttled_clock_task_time;
};

struct sched_entity {
    __u64 exec_start;
    __u64 sum_exec_runtime;
    __u64 prev_sum_exec_runtime;
    struct cfs_rq *cfs_rq;
};

struct sched_info {
    unsigned long pcount;
    unsigned long long run_delay;
    unsigned long long last_arrival;
    unsigned long long last_queued;
};

struct task_io_accounting {
    __u64 read_bytes;
    __u64 write_bytes;
};

struct task_struct {
    int on_cpu;
    int pid;
    unsigned flags;
    int exit_code;
    unsigned in_iowait : 1;
    unsigned in_memstall : 1;
    __u64 utime;
    __u64 stime;
    struct task_io_accounting ioac;
    struct sched_entity se;
    struct sched_info sched_info;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct css_set *cgroups;
    struct signal_struct *signal;
};
#pragma clang attribute pop

enum cgroup_subsys_id {
    perf_event_cgrp_id,
    memory_cgrp_id
};

enum memcg_memory_event {
    MEMCG_OOM_KILL
};

static __always_inline struct cgroup *cgroup_of(struct task_struct *task)
{
    return task->cgroups->subsys[bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id)]->cgroup;
}

static __always_inline __u64 ancestor_id(struct cgroup *cgroup, __u32 level)
{
    const struct cgroup___before_6_1 *older = (void *)cgroup;
    __u64 entry = 0;
    if (bpf_core_field_exists(older->ancestor_ids)) {
        bpf_probe_read_kernel(&entry, sizeof entry, &older->ancestor_ids[level]);
        return entry;
    }
    struct cgroup *ancestor = 0;
    bpf_probe_read_kernel(&ancestor, sizeof(void *), &cgroup->ancestors[level]);
    return BPF_CORE_READ(ancestor, kn, id);
}

/* The memory controller's state of the cgroup that lies so many levels above, or 0. */
static __always_inline __u64 memory_cgroup_above(struct cgroup *cgroup, __u32 levels)
{
    struct cgroup_subsys_state *state = (void *)cgroup;
    for (; levels > 0 && levels <= 32; levels--)
        state = BPF_CORE_READ(state, parent);
    cgroup = (void *)state;
    __u64 memory = 0;
    if (levels == 0)
        bpf_probe_read_kernel(&memory, sizeof memory,
                              (char *)cgroup + bpf_core_field_offset(cgroup->subsys) +
                                  sizeof(void *) *
                                      bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
    return memory;
}

static __always_inline __u64 oom_kills_of(struct mem_cgroup *memory)
{
    __u64 kills = 0;
    bpf_probe_read_kernel(&kills, sizeof kills,
                          (char *)memory + bpf_core_field_offset(memory->memory_events) +
                              sizeof kills * bpf_core_enum_value(enum memcg_memory_event, MEMCG_OOM_KILL));
    return kills;
}

static __always_inline bool has_waits(struct task_struct *task)
{
    return bpf_core_field_exists(task->se.cfs_rq) && bpf_core_field_exists(task->sched_info.run_delay);
}

/* For how long a queue has been held back by its own CPU limit or one above it, up to the last release. */
#define THROTTLED_TIME(queue, READ)                                                                          \
    (bpf_core_field_exists(((struct cfs_rq *)0)->throttled_clock_self_time)                                  \
         ? READ(queue, throttled_clock_self_time)                                                            \
     : bpf_core_field_exists(((struct cfs_rq *)0)->throttled_clock_pelt_time)                                \
         ? READ(queue, throttled_clock_pelt_time)                                                            \
     : bpf_core_field_exists(((struct cfs_rq *)0)->throttled_clock_task_time)                                \
         ? READ(queue, throttled_clock_task_time)                                                            \
         : 0)
#define LOAD(pointer, member) ((pointer)->member)

/* The process's id in the pid namespace at that depth, or 0. */
static __always_inline __u32 pid_at_level(struct task_struct *task, __u32 level)
{
    struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    if (level > BPF_CORE_READ(pid, level))
        return 0;
    struct upid *number = (void *)((char *)pid + bpf_core_field_offset(pid->numbers) +
                                   (__u64)level * bpf_core_type_size(struct upid));
    return (__u32)BPF_CORE_READ(number, nr);
}

/* The run queue's clock at its last update, or 0 in a kernel without CONFIG_FAIR_GROUP_SCHED. */
static __always_inline __u64 queue_clock(struct task_struct *task)
{
    return bpf_core_field_exists(task->se.cfs_rq) ? task->se.cfs_rq->rq->clock : 0;
}

/* What a running task had run by that update, and the scheduler has not added up yet. */
static __always_inline __s64 runtime_not_added(struct task_struct *task)
{
    return bpf_core_field_exists(task->se.cfs_rq)
               ? (__s64)(task->se.cfs_rq->rq->clock_task - task->se.exec_start)
               : 0;
}

/*
 * A running task's runtime when its turn began. The fair scheduler notes it. For another class that note is
 * older, and the clock tells, though with stolen time in it.
 */
static __always_inline __u64 runtime_at_arrival(struct task_struct *task)
{
    __u64 noted = task->se.prev_sum_exec_runtime, now = task->se.sum_exec_runtime;
    if (!bpf_core_field_exists(task->sched_info.last_arrival))
        return noted;
    __u64 turn = queue_clock(task) - task->sched_info.last_arrival;
    return turn < now - noted ? now - turn : noted;
}
