/* What /proc tells of one thread. None of these reads waits for a lock that the thread could hold for long.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define TASK_NAME_SIZE 16

/* In the order of PERF_RECORD_NAMESPACES. */
#define NAMESPACE_KINDS 7
extern const char *const namespace_kinds[NAMESPACE_KINDS];

struct task_namespaces {
    struct {
        uint64_t device;
        uint64_t inode; /* 0 if it is unknown, or this kernel has no such namespaces */
    } pairs[NAMESPACE_KINDS];
};

struct task_status {
    pid_t pid;
    pid_t own_pid; /* the process's id in its own pid namespace */
};

int task_read_status(pid_t tid, struct task_status *ret);
int task_read_name(pid_t tid, char ret[TASK_NAME_SIZE]);

/* Fails for a thread that is ending, as it has left its namespaces. */
int task_read_namespaces(pid_t tid, struct task_namespaces *ret);

/* Of /proc/PID/stat. */
struct task_stat {
    pid_t pid;
    pid_t parent;
    bool ended;          /* a zombie, or about to be one, with no other thread */
    bool is_ready;       /* it runs, or waits for a CPU */
    bool is_only_forked; /* it has not called exec since it was forked */
    bool is_randomized;  /* its last exec chose its addresses at random */
    uint64_t start_ticks;
    uint64_t start_code, end_code, start_stack; /* addresses, if the reader may trace it */
    char name[64];
};

int task_parse_stat(const char *text, size_t length, struct task_stat *ret);
int task_read_stat(int directory_fd, const char *path, struct task_stat *ret);

/* Nanoseconds since the epoch, rounded down to a tick. */
uint64_t task_start_time(uint64_t start_ticks);

/* The same on CLOCK_BOOTTIME. */
uint64_t task_start_since_boot(uint64_t start_ticks);

/* Of /proc/TID/schedstat. */
struct task_schedule {
    uint64_t runtime, run_delay, turns;
};

int task_read_schedule(int directory_fd, const char *path, struct task_schedule *ret);
