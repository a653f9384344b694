/* HotSpot, as the BPF program and the inspector agree on it. */
#pragma once

#include <linux/types.h>

#define JAVA_HEAPS_MAX 3

/* The walker reads so much of a struct at most. */
#define JAVA_STRUCT_MAX 496

/* Of the name of a class, and of a method, in bytes. */
#define JAVA_TEXT_MAX 384

/* Each of 16 bits is the offset of a member in the struct that its name starts with, or that one's size. */
struct java_layout {
    struct java_heap {
        __u64 start, size, segment_map;
    } heaps[JAVA_HEAPS_MAX];
    __u64 interpreter;
    __u64 interpreter_size; /* its address: it shrinks once the interpreter is generated */
    __u64 call_return;      /* where a method that native code called returns to */
    __u64 threads;          /* the address of the pointer to their list */
    __u64 objects;          /* what a compressed reference is added to */
    __u16 version;
    __u16 segment_bits, object_bits;
    __u16 list_length, list_threads;
    __u16 thread_stack_base, thread_stack_size, thread_state, thread_anchor, thread_deoptimized;
    __u16 thread_end, thread_next; /* only 11 links its threads */
    __u16 anchor_sp, anchor_pc, anchor_fp, wrapper_anchor;
    __u16 block_used, block_size;
    __u16 blob_name, blob_header_size, blob_frame_size, blob_frame_complete, blob_code, blob_maps;
    __u16 nmethod_id, nmethod_method, nmethod_entry, nmethod_osr_entry, nmethod_entry_bci;
    __u16 nmethod_deopt, nmethod_deopt_handle, nmethod_original_pc, nmethod_size;
    __u16 method_const;
    __u16 const_pool, const_name, const_code_size, const_size;
    __u16 pool_class, pool_size, class_name, symbol_length, symbol_text;
};

/* From this version, a blob has offsets where it had addresses. */
#define JAVA_WITH_OFFSETS 25

/* A frame's key starts with one of these. */
enum java_key_kind {
    JAVA_INTERPRETED,
    JAVA_COMPILED,
    JAVA_STUB,
    JAVA_FROZEN /* stands for those frames of a virtual thread that cannot be found on the heap */
};

/* A method's address is reused once its class is unloaded, so this has the names themselves. */
struct java_interpreted {
    __u16 kind;
    __u16 bci;
    __u16 class_size, name_size; /* 0 if its page was absent */
    __u64 method;
    __u8 texts[2 * JAVA_TEXT_MAX];
};

/* The code before the frame is built and after it is taken down belongs to no inlined method. */
#define JAVA_NO_OFFSET 0xffffffff

struct java_compiled {
    __u16 kind;
    __u16 is_interrupted; /* else the offset is that of a return address */
    __u32 offset;         /* in its code */
    __u64 nmethod, method;
    __u64 id;   /* each compilation has its own */
    __u64 maps; /* of its references: the pointer is cleared when the code is freed */
};

struct java_stub {
    __u64 kind;
    __u64 name;
};
