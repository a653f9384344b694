/*
 * A trimmed sample has only the part of the stack that is in use. The BPF program has the kernel write it in
 * the place of the event's own, with this as its raw data.
 */
#pragma once

#include <linux/types.h>

/* Of a deeper stack the kernel's copy wastes little, and is made once and not twice. */
#define TRIMMED_STACK_MAX 16384

/* The stack follows. The kernel puts the raw data's size before it in 4 bytes, which `padding` makes 8. */
struct trimmed_header {
    __u32 padding;
    __u64 event_id;
    __u64 period;
} __attribute__((packed));
