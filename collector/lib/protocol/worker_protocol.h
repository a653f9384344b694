/* Between the collector and the profile worker. A session is the profile of one run. */
#pragma once

#include "lib/protocol/size_limits.h"
#include "lib/samples/observation.h"

/* The descriptors that the worker is started with. */
#define WORKER_CHANNEL_FD 3
#define WORKER_KALLSYMS_FD 4
#define WORKER_MODULES_FD 5 /* /sys/module */

/* Beside its channel, a symbolizer may have one to its downloader, and an inspector has one to its opener. */
#define WORKER_ASSISTANT_FD 4

#define WORKER_MESSAGE_MAX (PROFILE_DATA_MAX + KIB)

enum worker_message_type {
    /* To the worker. */
    WORKER_BEGIN,      /* struct worker_begin */
    WORKER_BASE,       /* the stacks that an earlier worker had gathered */
    WORKER_OPENER,     /* with the descriptor of an opener's channel */
    WORKER_NO_OPENER,  /* no more files can be had */
    WORKER_SYMBOLIZER, /* with the descriptor of a symbolizer's channel */
    WORKER_NO_SYMBOLIZER,
    WORKER_RECORD,   /* struct worker_record */
    WORKER_CHAIN,    /* a struct named_chain or nothing, for the first sample that awaits one */
    WORKER_BLIND,    /* side-band records were dropped from here on, up to the time in its uint64_t */
    WORKER_PROGRESS, /* all records up to the time in its uint64_t have been sent */
    WORKER_SLEPT,    /* struct worker_slept */
    WORKER_REPORT,   /* struct worker_report, to be answered once all before it is worked through */
    WORKER_CUT,      /* struct slice_span, likewise; the next slice begins */
    WORKER_MERGE,    /* slices' stacks, each after its size in 4 bytes; it needs no session */
    WORKER_DROP,
    WORKER_PING, /* answered at once, with the same */

    /* From the worker. */
    WORKER_STACKS,           /* the struct worker_report again, and gzipped pprof */
    WORKER_SLICE,            /* the struct slice_span again, and gzipped pprof */
    WORKER_MERGED,           /* gzipped pprof, or nothing if one could not be read */
    WORKER_WANTS_OPENER,     /* a continuous session has one only while it needs one; it waits likewise */
    WORKER_WARNING,          /* text */
    WORKER_OPENER_LOST,      /* it waits for WORKER_OPENER or WORKER_NO_OPENER */
    WORKER_WANTS_SYMBOLIZER, /* at most once for a session, or for each slice of a continuous one */
    WORKER_INTERPRETER,      /* struct interpreter_mapping, of a process whose samples lack chains */
    WORKER_FAULT             /* its last words: it crashed or hung on this session */
};

struct worker_begin {
    pid_t runtime_pid; /* the process that is still the runtime, until it executes the container's; or 0 */
    bool can_download; /* debuginfod servers are named */
    bool is_off_cpu;   /* a sample then has no weight, and is kept for its thread's WORKER_SLEPT */
    bool has_slices;
    bool is_continuous; /* it has only those */
    char scope[];       /* files with one build id are shared among the sessions with the same */
};

enum chain_state {
    CHAIN_NONE,  /* no interpreter is known in its process */
    CHAIN_EMPTY, /* the thread runs none of the language's functions */
    CHAIN_AWAITED
};

struct worker_record {
    enum chain_state chain;
    uint64_t
        sleeper_turns; /* if it is not 0, the sample is empty, and is to be read from the sleeping thread */
    struct thread_tags thread;
    char process_name[TASK_NAME_SIZE];
    struct record record; /* its payload follows */
};

struct worker_report {
    uint64_t number;
    uint64_t samples; /* sent before it */
};

struct slice_span {
    uint64_t from, until; /* on the wall clock */
    uint64_t samples, weight, lost;
};

/* More of a thread's present sleep. Each of the two that is not 0 counts as a sample. */
struct worker_slept {
    pid_t tid;
    bool is_last;
    uint64_t asleep, ready;
    char comm[TASK_NAME_SIZE]; /* for if no sample has its stack */
};
