/*
 * What each language's walker is given. A walker is a global function, so that the verifier checks it once,
 * and takes one small step each time that it is called.
 */
#pragma once

#include "lib/languages/walkers/kernel.bpf.h"

/* A piece is sent once it has this much. One step may add as much again. */
#define PIECE_BYTES 4096

enum walk_result {
    WALK_ON,
    WALK_WHOLE, /* also for a thread that has no frames */
    WALK_CUT
};

struct walk {
    bpf_user_pt_regs_t registers;
    __u64 thread_pointer; /* on arm64, as of the thread's last context switch */
    __u64 threads;        /* of its process */
    __u64 frames;
    __u64 state[64];  /* the walker's own struct; zeros at its first step */
    __u64 buffer[64]; /* for the walker's reads */
    __u64 key[CHAIN_KEY_MAX / 8];
    struct interpreter_layout layout;
    struct chain_header header;
    __u8 items[2 * PIECE_BYTES + sizeof(struct chain_item) + CHAIN_KEY_MAX];
};

/* A page that is not in the process's page table cannot be read here. */
static __always_inline bool read_bytes(void *to, __u64 size, __u64 address)
{
    return bpf_probe_read_user(to, (__u32)size, (const void *)address) == 0;
}

/* 0 if it cannot be read. */
#define READ(type, address)                                                                                  \
    ({                                                                                                       \
        type value_ = 0;                                                                                     \
        read_bytes(&value_, sizeof value_, address);                                                         \
        value_;                                                                                              \
    })

/* At most `limit`, in a way that the verifier can follow. */
static __always_inline __u64 at_most(__u64 number, __u64 limit)
{
    __asm__ volatile("if %0 <= %1 goto +1\n%0 = %1" : "+r"(number) : "i"(limit));
    return number;
}

/* Adds an item with the first `size` bytes of walk->key. Equal frames must have equal keys. */
static __always_inline void walk_add(struct walk *walk, enum item_kind kind, __u64 place, __u64 size)
{
    __u64 used = at_most(walk->header.size, 2UL * PIECE_BYTES);
    struct chain_item *item = (void *)&walk->items[used];
    size = at_most(size, CHAIN_KEY_MAX);
    *item = (struct chain_item){ place, kind, (__u32)size };
    bpf_probe_read_kernel(item + 1, (__u32)size, walk->key);
    walk->header.size = (__u32)(used + sizeof *item + (size + 7) / 8 * 8);
    walk->frames += kind == ITEM_FRAME;
}
