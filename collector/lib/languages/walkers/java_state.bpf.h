/* Where a walk of a HotSpot thread stands, and what the JVM's tables do not describe. */
#pragma once

#include "lib/languages/walkers/java_code.bpf.h"

/* In bytes below a frame pointer, as in HotSpot's frame_x86.hpp and frame_aarch64.hpp. */
#define JAVA_SENDER_SP 8
#define JAVA_LAST_SP 16
#define JAVA_METHOD 24
#define JAVA_BCP (IS_ARM64 ? 72 : 64)
#define JAVA_LOCALS (JAVA_BCP - 8)
#define JAVA_FIXED_BYTES (JAVA_BCP + 8)
#define JAVA_CALL_WRAPPER (IS_ARM64 ? 64 : 48)

/* A virtual thread's ContinuationEntry, which a frame record follows. */
#define JAVA_ENTRY_BYTES 64

/* No table has these members of Java objects. They hold with compressed references, and are checked. */
#define JAVA_CONTINUATION_TAIL 32

struct java_chunk {
    __u32 header[3], size;
    __u64 pc;
    __u32 sp, bottom; /* in words, like the size; early builds of 21 count the bottom from the end */
    __u32 unused[2], parent, continuation;
};

#define JAVA_THREAD_IN_JAVA 8
#define JAVA_UPCALL_NAME 0x74536c6c61637055 /* "UpcallSt" */
#define JAVA_NOT_OSR (-1)

#if IS_ARM64
#define JAVA_THREAD(registers) ((registers).regs[28])
#define JAVA_BYTECODE(registers) ((registers).regs[22])
#define JAVA_LINK(registers) JAVA_ADDRESS((registers).regs[30])
#define JAVA_SENDER(registers) (JAVA_LAYOUT->version >= 21 ? (registers).regs[19] : (registers).regs[13])
#define JAVA_LEAVING_SENDER(registers) ((registers).regs[9])
#else
#define JAVA_THREAD(registers) ((registers).r15)
#define JAVA_BYTECODE(registers) ((registers).r13)
#define JAVA_LINK(registers) ((registers).rax)
#define JAVA_SENDER(registers) ((registers).r13)
#define JAVA_LEAVING_SENDER(registers) ((registers).rbx)
#endif

#define JAVA_PUSHES_MAX 4
#define JAVA_SLACK_MAX 32

enum java_stage {
    JAVA_BEGIN,
    JAVA_THREADS,
    JAVA_INNERMOST,
    JAVA_FRAMES
};

/* How well a frame's stack pointer is known. */
enum java_certainty {
    JAVA_EXACT,
    JAVA_LIKELY, /* the code may have pushed something */
    JAVA_AT_LEAST
};

struct java_walk {
    __u64 stage;
    __u64 next, left, digest; /* of the search in the list of threads */
    __u64 thread, stack_base;
    __u64 interpreter_size;
    __u64 pc, sp, fp;
    __u64 certainty;
    __u64 is_interrupted;
    __u64 is_at_upcall; /* a foreign function has called Java, through a stub that hides its caller */
    __u64 blob;         /* the one whose caller is sought; 0 for native code */

    /* While it walks the chunks on the heap. Pointers within them are relative, and in words. */
    __u64 entry, continuation, chunk_end, next_chunk;
};

_Static_assert(sizeof(struct java_layout) <= sizeof((struct interpreter_layout *)0)->details, "layout");
_Static_assert(sizeof(struct java_interpreted) <= CHAIN_KEY_MAX, "key");
_Static_assert(JAVA_STRUCT_MAX + 8 <= sizeof((struct walk *)0)->buffer, "buffer");

#define JAVA_STATE ((struct java_walk *)walk->state)

static __always_inline bool java_is_interpreter(const struct walk *walk, __u64 address)
{
    return address - JAVA_LAYOUT->interpreter < JAVA_STATE->interpreter_size;
}

static __always_inline bool java_is_on_stack(const struct walk *walk, __u64 address)
{
    const struct java_walk *state = JAVA_STATE;
    return address >= state->sp && address < (state->entry ? state->chunk_end + 16 : state->stack_base);
}

static __always_inline bool java_go_to(struct walk *walk, __u64 pc, __u64 sp, __u64 fp)
{
    struct java_walk *state = JAVA_STATE;
    state->pc = JAVA_ADDRESS(pc);
    state->sp = sp;
    state->fp = fp;
    state->is_interrupted = false;
    return true;
}

/* To the caller in the frame record at `record`. */
static __always_inline bool java_return(struct walk *walk, __u64 record, __u64 sp)
{
    return java_is_on_stack(walk, record) && read_bytes(walk->key, 16, record) &&
           java_go_to(walk, walk->key[1], sp, JAVA_STATE->entry ? record + 8 * walk->key[0] : walk->key[0]);
}
