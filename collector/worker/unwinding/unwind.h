/*
 * From a sample's registers and the copy of its stack to the addresses of its frames. A stack is whole if it
 * ends in a function whose rules give it no caller, at a file's entry point, or in a zero frame pointer of a
 * readable file. A step by frame pointer skips the caller of a function that has made no frame, so it
 * is marked where that may have happened.
 */
#pragma once

#include "lib/kernel/registers.h"
#include "lib/languages/chain.h"
#include "worker/unwinding/frame_rules.h"

#define UNWIND_DEPTH_MAX 256

enum code_status {
    CODE_MAPPED,
    CODE_UNMAPPED, /* no executable mapping has the address */
    CODE_PENDING   /* its file is not here yet */
};

struct code {
    struct frame_rules *rules; /* NULL for JIT code, and for a file that could not be read */
    uint64_t address;          /* as the file's own tables give it */
    bool is_entry;             /* it lies at the file's entry point, before any other function */
    bool is_unread;            /* its file could not be read, so it may not keep frame pointers at all */
    bool keeps_frame_pointers; /* as Go and JIT compilers do, except at a function's start and end */

    /* An interpreter's file, or generated code. Where it has no rules, the next of these gives its caller. */
    bool is_interpreter;
    const struct resume_point *resume_points;
    size_t resume_count;
};

typedef enum code_status code_finder(uint64_t address, struct code *ret, void *userdata);

enum unwind_end {
    UNWIND_WHOLE, /* the outermost frame was reached */
    UNWIND_CUT,
    UNWIND_PENDING /* try again once the finder has the file */
};

/* The return addresses that the kernel found by frame pointer, on whichever stacks they were. */
struct pointer_chain {
    const uint64_t *addresses;
    size_t count;
};

struct unwound {
    size_t depth;
    bool overran;                         /* the last step needed more of the stack than was copied */
    uint64_t addresses[UNWIND_DEPTH_MAX]; /* innermost first; a caller's lies within its call instruction */
    uint64_t floors[UNWIND_DEPTH_MAX];    /* each frame lies between its own and its caller's */
    bool is_interpreter[UNWIND_DEPTH_MAX];
    bool may_lack_caller[UNWIND_DEPTH_MAX];
    bool ends_in_cgo; /* it was cut where Go changed stacks, since C code had broken the chain */
};

/* `stack` is a copy from the stack pointer up. Unless the end is UNWIND_PENDING, the depth is at least 1. */
enum unwind_end unwind(const uint64_t registers[USER_REGISTERS], const void *stack, size_t stack_size,
                       struct pointer_chain chain, code_finder *find, void *userdata, struct unwound *ret);
