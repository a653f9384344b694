/* From each sort of HotSpot frame to its key and its caller. */
#pragma once

#include "lib/languages/walkers/java_state.bpf.h"

/* Whether it is a method's frame. If so, the key is begun and its ConstMethod is in the buffer. */
__noinline int java_read_interpreted(struct walk *walk, __u64 fp)
{
    if (!walk || !java_is_on_stack(walk, fp - JAVA_FIXED_BYTES))
        return 0;
    const struct java_layout *layout = JAVA_LAYOUT;
    struct java_interpreted *key = (void *)walk->key;

    key->method = READ(__u64, fp - JAVA_METHOD);
    __u64 constant = READ(__u64, key->method + layout->method_const), code = constant + layout->const_size;
    if (!read_bytes(walk->buffer, at_most(layout->const_size, JAVA_STRUCT_MAX), constant))
        return 0;

    __u64 size = JAVA_MEMBER(__u16, const_code_size), bcp = READ(__u64, fp - JAVA_BCP);
    if (bcp - code > size && (size > 0 || bcp != 0)) /* a native method has none */
        return 0;
    if (JAVA_STATE->is_interrupted && JAVA_BYTECODE(walk->registers) - code < size)
        bcp = JAVA_BYTECODE(walk->registers);
    key->bci = size > 0 ? (__u16)(bcp - code) : 0;
    return JAVA_MEMBER(__u64, const_pool) != 0;
}

static __always_inline __u16 java_copy_symbol(const struct walk *walk, __u64 reference, __u8 *to)
{
    __u64 symbol = READ(__u64, reference);
    __u64 size = at_most(READ(__u16, symbol + JAVA_LAYOUT->symbol_length), JAVA_TEXT_MAX);
    return read_bytes(to, size, symbol + JAVA_LAYOUT->symbol_text) ? (__u16)size : 0;
}

__noinline int java_step_interpreted(struct walk *walk)
{
    if (!walk || !java_read_interpreted(walk, JAVA_STATE->fp))
        return false;
    const struct java_layout *layout = JAVA_LAYOUT;
    struct java_interpreted *key = (void *)walk->key;

    __u64 pool = JAVA_MEMBER(__u64, const_pool), fp = JAVA_STATE->fp;
    key->kind = JAVA_INTERPRETED;
    key->class_size =
        java_copy_symbol(walk, READ(__u64, pool + layout->pool_class) + layout->class_name, key->texts);
    key->name_size = java_copy_symbol(walk, pool + layout->pool_size + 8UL * JAVA_MEMBER(__u16, const_name),
                                      key->texts + at_most(key->class_size, JAVA_TEXT_MAX));
    walk_add(walk, ITEM_FRAME, 0,
             __builtin_offsetof(struct java_interpreted, texts) + key->class_size + key->name_size);

    /* An adapter and the locals have extended the caller's frame, so its own end is kept. */
    JAVA_STATE->certainty = JAVA_EXACT;
    __u64 sp = READ(__u64, fp - JAVA_SENDER_SP);
    if (JAVA_STATE->entry)
        sp = fp + 8 * READ(__u64, fp - JAVA_LOCALS) + 8 >= JAVA_STATE->chunk_end ? JAVA_STATE->chunk_end
                                                                                 : fp + 8 * sp;
    return java_return(walk, fp, sp > fp ? sp : fp + 16);
}

enum java_verdict {
    JAVA_NO,
    JAVA_MAYBE,
    JAVA_SURE
};

/* Whether a word is the return address of the state's blob. A stack is full of those of earlier calls. */
__noinline int java_judge(struct walk *walk, __u64 word)
{
    __u64 address = JAVA_ADDRESS(word);
    if (!walk || !java_is_generated(walk, address))
        return JAVA_NO;
    __u64 callee = java_callee_of(address), blob = JAVA_STATE->blob;
    if (blob && java_is_interpreter(walk, address)) /* which calls methods by a jump */
        return JAVA_MAYBE;
    if (callee <= JAVA_INDIRECT_CALL)
        return callee == JAVA_NO_CALL ? JAVA_NO : JAVA_MAYBE;

    __u64 called = java_find_blob(walk, callee);
    if (called == blob)
        return JAVA_SURE;
    if (!blob || !called)
        return JAVA_NO;
    bool is_method = READ(__u16, called + JAVA_LAYOUT->blob_header_size) == JAVA_LAYOUT->nmethod_size;
    return is_method && called != java_find_blob(walk, address) ? JAVA_NO : JAVA_MAYBE;
}

static __always_inline bool java_try(struct walk *walk, __u64 word, __u64 sp, __u64 fp, int least)
{
    return java_judge(walk, word) >= least && java_go_to(walk, word, sp, fp);
}

__noinline int java_leave_frame(struct walk *walk, __u64 size)
{
    if (!walk || size < 16)
        return false;
    struct java_walk *state = JAVA_STATE;
    __u64 end = state->sp + size, certainty = state->certainty;
    state->certainty = JAVA_EXACT;

    if (certainty == JAVA_EXACT)
        return java_return(walk, end - 16, end);
    if (certainty == JAVA_LIKELY && !state->is_interrupted)
        end += java_pushed_for_call(state->pc);

    __u64 tries = certainty == JAVA_LIKELY ? JAVA_PUSHES_MAX : JAVA_SLACK_MAX;
    for (__u64 i = 0; i < JAVA_SLACK_MAX && i < tries; i++) {
        __u64 record = end - 16 + i * (IS_ARM64 ? 16 : 8), word = READ(__u64, record + 8);
        if ((certainty == JAVA_LIKELY || word != state->pc) && java_judge(walk, word) != JAVA_NO)
            return java_return(walk, record, record + 16);
    }
    /* The call may have been patched since, or its frame marked to be deoptimized. */
    return certainty == JAVA_LIKELY && java_return(walk, end - 16, end);
}

/* The nmethod is in the buffer. */
static __always_inline __u64 java_address_in(const struct walk *walk, __u64 blob, __u64 member)
{
    return JAVA_LAYOUT->version >= JAVA_WITH_OFFSETS ? blob + (__u64)(__s32)member : member;
}

static __always_inline int java_built_part(struct walk *walk, __u64 code, __u64 size)
{
    __u64 pc = JAVA_STATE->pc, osr_entry = JAVA_MEMBER(__u64, nmethod_osr_entry);
    __u64 entry = JAVA_MEMBER(__u64, nmethod_entry);
    if (JAVA_LAYOUT->version >= JAVA_WITH_OFFSETS)
        entry = code + (__u16)entry;

    if (size == 0)
        return 0;
    if (JAVA_MEMBER(__s32, nmethod_entry_bci) != JAVA_NOT_OSR && pc - osr_entry < JAVA_PROLOGUE_MAX / 3)
        return java_prologue(walk, osr_entry, size);
    if (pc < code + (__u64)JAVA_MEMBER(__s16, blob_frame_complete))
        return java_prologue(walk, entry, size);
    return java_epilogue(walk);
}

__noinline int java_step_compiled(struct walk *walk, __u64 blob)
{
    if (!walk)
        return false;
    struct java_walk *state = JAVA_STATE;
    __u64 code = java_address_in(walk, blob, JAVA_MEMBER(__u64, blob_code)), pc = state->pc;
    __u64 size = 8UL * JAVA_MEMBER(__u32, blob_frame_size);
    int built = state->is_interrupted ? java_built_part(walk, code, size) : JAVA_FRAME_IN_BODY;

    /* A frame that is to be deoptimized returns to a handler, and keeps where it would have returned. */
    if (pc == java_address_in(walk, blob, JAVA_MEMBER(__u64, nmethod_deopt)) ||
        pc == java_address_in(walk, blob, JAVA_MEMBER(__u64, nmethod_deopt_handle)))
        pc = READ(__u64, state->sp + JAVA_MEMBER(__u32, nmethod_original_pc));

    *(struct java_compiled *)walk->key =
        (struct java_compiled){ JAVA_COMPILED,
                                (__u16)state->is_interrupted,
                                built == JAVA_FRAME_IN_BODY ? (__u32)(pc - code) : JAVA_NO_OFFSET,
                                blob,
                                JAVA_MEMBER(__u64, nmethod_method),
                                JAVA_MEMBER(__u32, nmethod_id),
                                JAVA_MEMBER(__u64, blob_maps) };
    walk_add(walk, ITEM_FRAME, 0, sizeof(struct java_compiled));
    if (built < 0)
        return java_leave_frame(walk, size);

    __u64 end = state->sp + (__u64)built;
    if (IS_ARM64 ? built == 16 && size > 16 : built == 8)
        return java_return(walk, state->sp, state->sp + 16);
    return IS_ARM64 ? java_go_to(walk, JAVA_LINK(walk->registers), end, state->fp)
                    : java_go_to(walk, READ(__u64, end), end + 8, state->fp);
}

/* A thread that leaves Java code notes its last frame in an anchor. Gives false if it has no frames. */
static __always_inline bool java_go_to_anchor(struct walk *walk, __u64 anchor)
{
    __u64 sp = READ(__u64, anchor + JAVA_LAYOUT->anchor_sp),
          pc = READ(__u64, anchor + JAVA_LAYOUT->anchor_pc);
    JAVA_STATE->certainty = JAVA_EXACT;
    return sp &&
           java_go_to(walk, pc ?: READ(__u64, sp - 8), sp, READ(__u64, anchor + JAVA_LAYOUT->anchor_fp));
}

/* The frames so far stand for the generated code below this point. */
static __always_inline void java_resume(struct walk *walk, struct resume_point point)
{
    walk_add(walk, ITEM_PLACE, JAVA_STATE->entry ?: JAVA_STATE->sp, 0);
    *(struct resume_point *)walk->key = point;
    walk_add(walk, ITEM_RESUME, 0, sizeof point);
}

/* The call stub's frame leads to the native code that called Java, and to the Java code that called that. */
__noinline int java_step_entry(struct walk *walk)
{
    if (!walk)
        return WALK_CUT;
    __u64 fp = JAVA_STATE->fp, wrapper = READ(__u64, fp - JAVA_CALL_WRAPPER);
    if (!java_is_on_stack(walk, fp) || !java_is_on_stack(walk, wrapper) ||
        READ(__u64, wrapper) != JAVA_STATE->thread)
        return WALK_CUT;
    java_resume(walk, (struct resume_point){ READ(__u64, fp + 8), fp + 16, READ(__u64, fp) });
    if (!java_go_to_anchor(walk, wrapper + JAVA_LAYOUT->wrapper_anchor))
        return WALK_WHOLE;
    return JAVA_STATE->sp > fp ? WALK_ON : WALK_CUT;
}

__noinline int java_step_blob(struct walk *walk)
{
    if (!walk)
        return false;
    struct java_walk *state = JAVA_STATE;
    __u64 blob = state->blob = java_find_blob(walk, state->pc);
    if (!blob || !read_bytes(walk->buffer, at_most(JAVA_LAYOUT->nmethod_size, JAVA_STRUCT_MAX), blob))
        return false;
    if (JAVA_MEMBER(__u16, blob_header_size) == JAVA_LAYOUT->nmethod_size)
        return java_step_compiled(walk, blob);

    __s32 words = JAVA_MEMBER(__s32, blob_frame_size);
    if (words > 0)
        return java_leave_frame(walk, 8UL * (__u32)words);

    __u64 member = java_barrier_member(state->pc);
    state->is_at_upcall = READ(__u64, JAVA_MEMBER(__u64, blob_name)) == JAVA_UPCALL_NAME;
    if (!member) {
        /* A stub that has called native code has a frame record. The entry barrier's has a -1 within it. */
        __u64 fp = state->fp, end = fp + (READ(__s64, fp + 8) == -1 ? 24 : 16);
        return state->certainty != JAVA_EXACT && java_is_on_stack(walk, fp) &&
               !java_read_interpreted(walk, fp) &&
               java_try(walk, READ(__u64, end - 8), end, READ(__u64, fp), JAVA_MAYBE);
    }
    if (state->entry)
        return false;
    state->entry = READ(__u64, state->thread + member);

    /* It is the entry's second or third word, by the build. The word after it is null. */
    state->continuation = READ(__u64, state->entry + 16) ?: READ(__u64, state->entry + 8);
    state->next_chunk = READ(__u32, state->continuation + JAVA_CONTINUATION_TAIL);
    state->chunk_end = 0;
    return java_is_generated(walk, JAVA_ADDRESS(READ(__u64, state->entry + JAVA_ENTRY_BYTES + 8)));
}

static __always_inline __u64 java_object(const struct walk *walk, __u64 reference)
{
    return JAVA_LAYOUT->objects + (reference << (JAVA_LAYOUT->object_bits & 31));
}

/* To the next chunk of a virtual thread's frames, or after the last to its carrier's. */
__noinline int java_step_chunk(struct walk *walk)
{
    if (!walk)
        return false;
    struct java_walk *state = JAVA_STATE;
    const struct java_chunk *chunk = (void *)walk->buffer;
    __u64 address = java_object(walk, state->next_chunk), start = address + sizeof *chunk;

    if (state->next_chunk && read_bytes(walk->buffer, sizeof *chunk, address) &&
        java_object(walk, chunk->continuation) == state->continuation) {
        __u64 sp = start + 8UL * chunk->sp;
        state->chunk_end =
            start + 8UL * (chunk->bottom > chunk->size / 2 ? chunk->bottom : chunk->size - chunk->bottom);
        state->next_chunk = chunk->parent;
        state->sp = sp - 16;
        return sp >= state->chunk_end ? java_go_to(walk, 0, sp, 0) : java_return(walk, sp - 16, sp);
    }
    if (state->next_chunk || !state->chunk_end) {
        *(struct java_stub *)walk->key = (struct java_stub){ JAVA_FROZEN, 0 };
        walk_add(walk, ITEM_FRAME, 0, sizeof(struct java_stub));
    }
    state->sp = state->entry + JAVA_ENTRY_BYTES;
    state->entry = 0;
    return java_return(walk, state->sp, state->sp + 16);
}
