/* HotSpot's generated code: which blob has an address, and what its instructions say of the stack. */
#pragma once

#include "lib/languages/java.h"
#include "lib/languages/walkers/walk.bpf.h"

#define JAVA_FREE_SEGMENT 0xff
#define JAVA_HOPS_MAX 128
#define JAVA_PROLOGUE_MAX 96UL

/* Without the signature that arm64 may put in a return address. */
#define JAVA_ADDRESS(word) ((word) & ((1ULL << 48) - 1))

#define JAVA_LAYOUT ((const struct java_layout *)walk->layout.details)

/* Of a struct that was read to the start of walk->buffer. */
#define JAVA_MEMBER(type, name)                                                                              \
    (*(type *)((__u8 *)walk->buffer + at_most(JAVA_LAYOUT->name, JAVA_STRUCT_MAX)))

static __always_inline bool java_is_generated(const struct walk *walk, __u64 address)
{
    const struct java_heap *heaps = JAVA_LAYOUT->heaps;
    return address - heaps[0].start < heaps[0].size || address - heaps[1].start < heaps[1].size ||
           address - heaps[2].start < heaps[2].size;
}

/* Each byte of a heap's map says how many segments to go back towards the block's start. 0 if it has none. */
__noinline __u64 java_find_blob(struct walk *walk, __u64 address)
{
    if (!walk || !java_is_generated(walk, address))
        return 0;
    const struct java_heap *heap = JAVA_LAYOUT->heaps;
    if (address - heap[1].start < heap[1].size)
        heap += 1;
    else if (address - heap[2].start < heap[2].size)
        heap += 2;

    __u64 bits = JAVA_LAYOUT->segment_bits & 63, start = heap->start, map = heap->segment_map;
    __u64 segment = (address - start) >> bits;
    for (int i = 0; i < JAVA_HOPS_MAX; i++) {
        __u8 back;
        if (!read_bytes(&back, sizeof back, map + segment) || back == JAVA_FREE_SEGMENT)
            return 0;
        if (back == 0)
            return start + (segment << bits) + JAVA_LAYOUT->block_size;
        segment -= back;
    }
    return 0;
}

enum java_callee {
    JAVA_NO_CALL,
    JAVA_INDIRECT_CALL
};

/* What the instruction before a return address called: an address, or an enum java_callee. */
static __always_inline __u64 java_callee_of(__u64 address)
{
    if (IS_ARM64) {
        __u32 call = READ(__u32, address - 4);
        if (call >> 26 == 0x25) /* bl */
            return address - 4 + (__u64)((__s64)(__s32)(call << 6) >> 4);
        return (call & 0xfffffc1f) == 0xd63f0000; /* blr */
    }
    __u64 last = READ(__u64, address - 8);
    if (last >> 40 == 0xd2ff41 && READ(__u16, address - 13) == 0xba49) /* movabs r10; call r10 */
        return READ(__u64, address - 11);
    if ((__u8)(last >> 24) == 0xe8)
        return address + (__u64)((__s64)last >> 32);
    /* By a register, a member, or a variable. */
    return (last >> 48 & 0xf8ff) == 0xd0ff || (last >> 40 & 0xf8ff) == 0x50ff ||
           (__u16)(last >> 16) == 0x15ff;
}

/* How much of a compiled method's frame is there: its bytes, without an x86 return address, or one of these.
 */
#define JAVA_FRAME_WHOLE (-1)
#define JAVA_FRAME_IN_BODY (-2)

/* Or'ed into a size: the instruction saves the caller's frame pointer and return address. */
#define JAVA_SAVES_RECORD 0x100000

/* How far the instruction at this offset of walk->key lowers the stack pointer. A call spares the verifier.
 */
__noinline int java_room_made(struct walk *walk, __u64 offset)
{
    if (!walk)
        return 0;
    __u64 code = *(__u64 *)((__u8 *)walk->key + at_most(offset, JAVA_PROLOGUE_MAX));
    if (!IS_ARM64) { /* sub rsp, with one byte or four */
        __u32 start = code & 0xffffff;
        return start == 0xec8348 ? (__u8)(code >> 24) : start == 0xec8148 ? (__u16)(code >> 24) : 0;
    }
    if ((code & 0xffc003ff) == 0xd10003ff) /* sub sp, sp */
        return code >> 10 & 0xfff;
    if ((__u32)code == 0xa9bf7bfd) /* stp x29, x30, [sp, #-16]! */
        return JAVA_SAVES_RECORD | 16;
    return (code & 0xffc07fff) == 0xa9007bfd ? JAVA_SAVES_RECORD : 0; /* stp x29, x30, [sp] */
}

__noinline int java_prologue(struct walk *walk, __u64 entry, __u64 size)
{
    if (!walk)
        return 0;
    __u64 pc = PC(walk->registers), count = at_most(pc - entry, JAVA_PROLOGUE_MAX);
    if (pc <= entry || !read_bytes(walk->key, count + 8, pc - count))
        return 0;
    __u32 made = 0;
    for (__u64 i = 0; i < JAVA_PROLOGUE_MAX && i < count; i += IS_ARM64 ? 4 : 1)
        made += (__u32)java_room_made(walk, i);
    if (IS_ARM64)
        return made == (JAVA_SAVES_RECORD | size) ? JAVA_FRAME_WHOLE : (int)(made % JAVA_SAVES_RECORD);

    /* Most methods push rbp and then make room. One that calls none makes room first, and then saves rbp. */
    if (made > 0)
        return (__u64)java_room_made(walk, count - 7) == size - 8 ? (int)size - 8 : JAVA_FRAME_WHOLE;
    bool moves_rbp = (READ(__u32, pc) & 0xffffff) == 0xec8b48;
    return moves_rbp || (size > 16 && (__u64)java_room_made(walk, count) == size - 16) ? 8 : 0;
}

/* A method polls for a safepoint between taking its frame down and returning. */
__noinline int java_epilogue(struct walk *walk)
{
    if (!walk || !read_bytes(walk->key, 16, PC(walk->registers)))
        return JAVA_FRAME_IN_BODY;
    const __u32 *words = (void *)walk->key;
    const __u8 *code = (void *)walk->key;

    if (IS_ARM64) {
        if (words[0] == 0xa8c17bfd) /* ldp x29, x30, [sp], #16 */
            return 16;
        for (int i = 0; i < 4; i++) {
            if (words[i] == 0xd65f03c0) /* ret */
                return 0;
            /* ldr x8, [x28]; ldr wzr, [x8]; cmp sp, x8; b.hi */
            if ((words[i] & 0xffc003ff) != 0xf9400388 && words[i] != 0xb940011f && words[i] != 0xeb2863ff &&
                (words[i] & 0xff00001f) != 0x54000008)
                break;
        }
        return JAVA_FRAME_IN_BODY;
    }

    const __u32 test_and_return = 0xc3028541; /* test [r10], eax; ret */
    if (code[0] == 0x5d)                      /* pop rbp */
        return 8;
    bool is_down = code[0] == 0xc3 || words[0] == test_and_return ||
                   ((words[0] & 0xffffff) == 0x978b4d && *(__u32 *)(code + 7) == test_and_return) ||
                   (words[0] & 0xffffff) == 0xa73b49 || (words[0] & 0xffffff) == 0x673b49 || /* cmp rsp */
                   ((words[0] & 0xffff) == 0x870f && code[6] == 0xc3);                       /* ja; ret */
    return is_down ? 0 : JAVA_FRAME_IN_BODY;
}

/* Arguments that compiled code has pushed for a stub, which it pops at this return address. */
static __always_inline __u64 java_pushed_for_call(__u64 address)
{
    __u32 code = READ(__u32, address);
    if (IS_ARM64) /* ldp, [sp], #16; add sp, sp, #16 */
        return (code & 0xffff83e0) == 0xa8c103e0 || code == 0x910043ff ? 16 : 0;
    return (code & 0xf8) == 0x58 || (code & 0xf8ff) == 0x5841 ? 16 : 0; /* the first of two pops */
}

/*
 * A virtual thread's frames come back from the heap a few at a time. The last returns to a barrier, which
 * first loads the stack pointer from the thread. Gives that member's offset, or 0 for other code.
 */
static __always_inline __u64 java_barrier_member(__u64 address)
{
    __u64 code = READ(__u64, address);
    if (IS_ARM64) /* ldr x8, [x28]; mov sp, x8 */
        return (code & 0xffffffffffc003ff) == 0x9100011ff9400388 ? (code >> 10 & 0xfff) * 8 : 0;
    return (code & 0xffffff) == 0xa78b49 ? (__u32)(code >> 24) : 0; /* mov rsp, [r15] */
}
