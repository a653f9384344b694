/* Between the profile worker and one container's opener: packets, answered in order. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/macros.h"
#include "lib/languages/chain.h"
#include "lib/samples/record.h"

#include <limits.h>

/* An opener ends itself if one request takes longer. */
#define OPENER_DEADLINE (2 * SECOND)

/* A JIT map with more than this still unread gives -EFBIG. */
#define JIT_MAP_STEP_MAX (64 * MIB)

#define DEBUG_FOLDER "/usr/lib/debug"

enum opener_request_type {
    OPEN_MAPPED,          /* the very file that `pid` mapped at `mapping`, under `path`, at `time` */
    OPEN_BUILD_ID,        /* a copy of that file's build id */
    OPEN_PATH,            /* `path` within the root of `pid`, or of the container */
    OPEN_HOST_DEBUG_FILE, /* the host's own `path`, which is below DEBUG_FOLDER */
    OPEN_MAPPINGS,        /* a copy of /proc/PID/maps */
    OPEN_JIT_MAP,         /* a copy of /tmp/perf-OWN_PID.map from `offset` on */
    OPEN_SLEEPER,         /* a struct sleeper_copy of `tid`, if it has had just `offset` turns */
    OPEN_MEMORY           /* /proc/PID/mem, whose reads can hang; only for an inspector */
};

/* Of a thread that sleeps. Up to STACK_SIZE_MAX of its stack follows. */
struct sleeper_copy {
    uint64_t stack_pointer, instruction;
    char wait_channel[64]; /* the kernel's function, or "" */
};

/* It is sent up to the end of its path. */
struct opener_request {
    enum opener_request_type type;
    pid_t pid;
    pid_t own_pid; /* 0 if it is unknown */
    struct record_mmap mapping;
    uint64_t time; /* on the monotonic clock; for a JIT map the process's fork or exec, or 0 */
    uint64_t offset;
    uint64_t inode;  /* of the JIT map that was read up to `offset` */
    bool is_copy;    /* `mapping` is anonymous memory, which counts only if it holds the file's code */
    bool is_program; /* and the file is the process's program, which it cannot have unloaded */
    pid_t tid;       /* these two and `time` are of the sample that needs the mappings */
    uint64_t stack_pointer;
    char path[PATH_MAX];
};

/* With a descriptor of a regular file that cannot hang a reader, unless `failure` is a negative errno value.
 */
struct opener_reply {
    int failure;
    bool is_same_program; /* the mappings are known to be of the program that was sampled */
    uint64_t time;        /* when it was read, on the monotonic clock */
    uint64_t offset;      /* where a JIT map's copy starts: 0 if the file is another one, or has shrunk */
    uint64_t inode;       /* these four are the original's */
    uint64_t device;
    uint64_t size;
    uint64_t modified;         /* its modification time if `mapping` has a build id, else its change time */
    struct exec_identity exec; /* of the memory */
};
