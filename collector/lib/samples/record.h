/* One thing that happened in a container: a record of the kernel's, or one synthesized in its likeness. */
#pragma once

#include "lib/kernel/task.h"
#include "lib/languages/sleep.h"

#include <stdbool.h>

enum record_type {
    RECORD_SAMPLE,
    RECORD_NAMESPACES,
    RECORD_CGROUP,
    RECORD_FORK,
    RECORD_COMM,
    RECORD_MMAP,
    RECORD_EXIT,
    RECORD_LOST,
    RECORD_THROTTLE,
    RECORD_SLEEP /* the BPF program's, before the sample of a sleep that it captures */
};

#define BUILD_ID_MAX 20

/* Which file is mapped: its build id if the kernel could read one, else its inode. */
struct file_identity {
    uint64_t inode;
    uint64_t generation;
    uint32_t major;
    uint32_t minor;
    uint8_t build_id_size;
    uint8_t build_id[BUILD_ID_MAX];
};

struct span {
    const void *bytes;
    size_t size;
};

struct record_sample {
    uint64_t ip;
    uint64_t period;
    uint64_t cgroup_id;
    bool in_kernel;
    bool fills_copy;           /* the stack may go on beyond `stack` */
    bool is_32_bit;            /* the rest is for a sample with stacks */
    struct span registers;     /* lib/kernel/registers.h; empty for a task with no user mode */
    struct span kernel_frames; /* 64-bit addresses, innermost first; past PERF_CONTEXT_USER the user's */
    struct span stack;         /* from the user stack pointer up */
    struct span chain;         /* lib/languages/chain.h; not aligned */
};

struct record_mmap {
    uint64_t start;
    uint64_t length;
    uint64_t offset;
    struct file_identity file;
};

struct record {
    enum record_type type;
    bool synthesized;
    uint32_t cpu;
    uint64_t event_id;
    uint64_t time; /* on the monotonic clock */
    pid_t pid;     /* of the task that it is about; -1 if that was reaped already */
    pid_t tid;
    const char *text; /* CGROUP's and MMAP's path, or COMM's name; else NULL */
    union {
        struct record_sample sample;
        struct task_namespaces namespaces;
        uint64_t cgroup_id;
        struct {
            pid_t pid;
            pid_t tid;
        } parent;     /* FORK */
        bool is_exec; /* COMM */
        struct record_mmap mmap;
        uint64_t lost;
        struct sleep_change sleep;
    };
};

/* A record's payload is all that it points to. */
size_t record_payload_size(const struct record *record);
void record_copy(struct record *copy, void *payload, const struct record *record);

/* For a copy that was moved, with its payload. */
void record_point_at(struct record *record, const void *payload);

/* A line of /proc/PID/maps as a synthesized RECORD_MMAP, whose text points into the line. */
struct record record_of_maps_line(char *line, uint64_t time);

/* Of a sample. A counter's interrupt may come late, with a kernel's address in a sample of user mode. */
bool record_has_kernel_address(const struct record *record);

/* Of a mapping, by the names that perf takes for such memory. */
bool record_maps_anonymous_memory(const struct record *record);
