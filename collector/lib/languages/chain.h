/*
 * What the BPF program and the collector's processes agree on. A chain is one thread's frames in its
 * language, innermost first, as they were at a sample.
 */
#pragma once

#include <linux/types.h>

enum language_id {
    LANGUAGE_NONE,
    LANGUAGE_PYTHON,
    LANGUAGE_JAVA,
    LANGUAGE_JAVASCRIPT,
    LANGUAGE_COUNT
};

#define CHAIN_FRAMES_MAX 512
#define CHAIN_KEY_MAX 1024
#define CHAIN_BYTES_MAX 131072

/* Chosen at an exec and copied by a fork, so a forked worker needs no layout of its own. */
struct exec_identity {
    __u64 start_code, end_code, start_stack;
};

struct layout_key {
    __u64 cgroup_id; /* of the container */
    struct exec_identity exec;
};

/* Where an interpreter keeps its frames. The process chooses these numbers, so none is trusted. */
struct interpreter_layout {
    __u32 language;
    __u32 owner;       /* the container's: only what that user may read is read */
    __u64 details[48]; /* the language's own struct */
};

/* A chain comes in pieces, each with this header. */
struct chain_header {
    struct exec_identity exec;
    __u64 generation; /* tells a process from an earlier one with its pid, and from itself before an exec */
    __u32 size;       /* of the items that follow */
    __u16 piece;      /* from 0 */
    __u8 is_last;
    __u8 is_whole; /* it reaches the thread's outermost frame */
};

enum item_kind {
    ITEM_FRAME,  /* with a key, which only its language can read */
    ITEM_PLACE,  /* the place of the frames before it that have none */
    ITEM_RESUME, /* with a struct resume_point */
    ITEM_GUESS,  /* its place is a return address: the chain holds only if the unwinder finds that too */
};

/* Its bytes follow, padded to 8. */
struct chain_item {
    __u64 place; /* an address in the native frame that it stands for, or 0 */
    __u32 kind;
    __u32 size;
};

/* The native caller of a run of generated frames, which the unwinder skips. With a pc of 0 it gives up. */
struct resume_point {
    __u64 pc, sp, fp;
};
