/* Walks a HotSpot thread, from its innermost frame, which may be half built. See docs/internals/java.md. */
#pragma once

#include "lib/languages/walkers/java_frames.bpf.h"
#include "lib/languages/walkers/java_thread.bpf.h"

#define JAVA_LINKS_MAX 16
#define JAVA_SCAN_WORDS 64

/* The call stub's code around its return address. */
#define JAVA_CALL_STUB_BEFORE 256
#define JAVA_CALL_STUB_BYTES 384

/* The interpreter and the adapters enter and leave a method with its caller in registers. */
__noinline int java_leave_passage(struct walk *walk)
{
    if (!walk)
        return false;
    __u64 sp = JAVA_STATE->sp, fp = JAVA_STATE->fp, sender = JAVA_SENDER(walk->registers);
    if (!java_is_on_stack(walk, sender))
        sender = JAVA_LEAVING_SENDER(walk->registers);
    if (!java_is_on_stack(walk, sender))
        sender = sp;
    if (IS_ARM64)
        return java_try(walk, JAVA_LINK(walk->registers), sender, fp, JAVA_MAYBE);

    __u64 top = READ(__u64, sp);
    if (java_try(walk, top == fp ? READ(__u64, sp + 8) : top, sender, fp, JAVA_MAYBE))
        return true;
    if (fp - sp < JAVA_FIXED_BYTES)
        return java_return(walk, fp, fp == sp ? sender : READ(__u64, fp - JAVA_SENDER_SP));
    return java_try(walk, JAVA_LINK(walk->registers), sender, fp, JAVA_MAYBE) ||
           java_try(walk, JAVA_SENDER(walk->registers), sender, fp, JAVA_MAYBE);
}

/* The record, among those that frame pointers lead to, whose caller is generated code; or 0. */
__noinline __u64 java_find_record(struct walk *walk)
{
    if (!walk)
        return 0;
    __u64 fp = JAVA_STATE->fp;
    for (int i = 0; i < JAVA_LINKS_MAX && java_is_on_stack(walk, fp); i++) {
        if (java_is_generated(walk, JAVA_ADDRESS(READ(__u64, fp + 8))))
            return java_read_interpreted(walk, fp) ? 0 : fp;
        fp = READ(__u64, fp);
    }
    return 0;
}

__noinline int java_scan(struct walk *walk)
{
    if (!walk)
        return false;
    for (int i = 0; i < JAVA_SCAN_WORDS; i++) {
        __u64 slot = JAVA_STATE->sp + 8UL * (__u32)i;
        if (java_try(walk, READ(__u64, slot), slot + 8, JAVA_STATE->fp, JAVA_SURE))
            return true;
    }
    return false;
}

/* Stubs, and native functions that Java calls without an anchor, have no tables and may have no frame. */
__noinline int java_find_caller(struct walk *walk)
{
    if (!walk)
        return false;
    struct java_walk *state = JAVA_STATE;
    __u64 record = java_find_record(walk), sp = state->sp, fp = state->fp;
    __u64 recorded = record ? JAVA_ADDRESS(READ(__u64, record + 8)) : 0;

    if (IS_ARM64) {
        __u64 link = JAVA_LINK(walk->registers);
        if (!state->blob)
            state->certainty = JAVA_AT_LEAST; /* its record may lie anywhere in its frame */
        bool is_in_register = link != recorded && (!state->blob || java_find_blob(walk, link) != state->blob);
        return (is_in_register && java_try(walk, link, sp, fp, JAVA_MAYBE)) ||
               (java_judge(walk, recorded) && java_return(walk, record, record + 16));
    }
    __u64 top = READ(__u64, sp);
    if (java_try(walk, top, sp + 8, fp, JAVA_SURE) ||
        (top == fp && java_try(walk, READ(__u64, sp + 8), sp + 16, fp, JAVA_MAYBE)))
        return true;
    int verdict = java_judge(walk, recorded);
    if (verdict != JAVA_SURE && (java_try(walk, top, sp + 8, fp, JAVA_MAYBE) || java_scan(walk)))
        return true;
    return verdict != JAVA_NO && java_return(walk, record, record + 16);
}

/* On x86 the JVM calls a few stubs itself, such as the one that flushes the instruction cache. */
__noinline int java_return_to_native(struct walk *walk)
{
    if (!walk)
        return WALK_CUT;
    __u64 sp = JAVA_STATE->sp, fp = JAVA_STATE->fp;
    if (java_callee_of(READ(__u64, sp)) != JAVA_NO_CALL)
        java_resume(walk, (struct resume_point){ READ(__u64, sp), sp + 8, fp });
    else
        java_resume(walk, (struct resume_point){ READ(__u64, fp + 8), fp + 16, READ(__u64, fp) });
    return java_go_to_anchor(walk, JAVA_STATE->thread + JAVA_LAYOUT->thread_anchor) ? WALK_ON : WALK_WHOLE;
}

static __always_inline bool java_runs_java(const struct walk *walk)
{
    return READ(__u32, JAVA_STATE->thread + JAVA_LAYOUT->thread_state) == JAVA_THREAD_IN_JAVA;
}

static __always_inline int java_begin_native(struct walk *walk)
{
    struct java_walk *state = JAVA_STATE;
    if (java_go_to_anchor(walk, state->thread + JAVA_LAYOUT->thread_anchor))
        return WALK_ON;
    if (!java_runs_java(walk))
        return WALK_WHOLE;
    state->certainty = JAVA_LIKELY;
    if (!java_find_caller(walk))
        return WALK_CUT;
    walk_add(walk, ITEM_GUESS, state->pc, 0);
    return WALK_ON;
}

__noinline int java_begin(struct walk *walk)
{
    if (!walk)
        return WALK_CUT;
    const struct java_layout *layout = JAVA_LAYOUT;
    struct java_walk *state = JAVA_STATE;
    __u64 pc = PC(walk->registers), fp = FP(walk->registers);
    java_go_to(walk, pc, SP(walk->registers), fp);
    state->interpreter_size = READ(__u32, layout->interpreter_size);
    state->stage = JAVA_FRAMES;
    state->certainty = JAVA_LIKELY;
    state->is_interrupted = true;

    /* While a compiled frame is being replaced, the new frames hold whatever was on the stack. */
    if (READ(__u64, state->thread + layout->thread_deoptimized))
        return WALK_CUT;
    if (!java_is_generated(walk, pc))
        return java_begin_native(walk);

    /* A frame that has noted its last stack pointer is in a call, so it is not the one that runs. */
    bool is_interpreted = java_is_interpreter(walk, pc);
    if (is_interpreted && !READ(__u64, fp - JAVA_LAST_SP) && java_read_interpreted(walk, fp))
        return WALK_ON;
    state->blob = java_find_blob(walk, pc);
    if (is_interpreted) {
        java_leave_passage(walk);
        return WALK_ON;
    }
    if (READ(__u16, state->blob + layout->blob_header_size) == layout->nmethod_size)
        return WALK_ON;
    if (pc - (layout->call_return - JAVA_CALL_STUB_BEFORE) < JAVA_CALL_STUB_BYTES) {
        state->pc = layout->call_return;
        return WALK_ON;
    }

    if (!java_runs_java(walk) && READ(__s32, state->blob + layout->blob_frame_size) <= 0)
        return IS_ARM64 ? WALK_CUT : java_return_to_native(walk);

    *(struct java_stub *)walk->key =
        (struct java_stub){ JAVA_STUB, READ(__u64, state->blob + layout->blob_name) };
    walk_add(walk, ITEM_FRAME, 0, sizeof(struct java_stub));
    return java_find_caller(walk) || java_leave_passage(walk) ? WALK_ON : WALK_CUT;
}

/* Inline, since calls may nest only eight deep. */
static __always_inline int java_step(struct walk *walk)
{
    struct java_walk *state = JAVA_STATE;
    if (state->stage < JAVA_INNERMOST)
        return java_find_thread(walk);

    int result;
    if (state->stage == JAVA_INNERMOST)
        result = java_begin(walk);
    else if (walk->frames >= CHAIN_FRAMES_MAX)
        result = WALK_CUT;
    else if (state->entry && state->sp + 16 >= state->chunk_end)
        result = java_step_chunk(walk) ? WALK_ON : WALK_CUT;
    else if (state->pc == JAVA_LAYOUT->call_return)
        result = java_step_entry(walk);
    else if (java_is_interpreter(walk, state->pc))
        result = java_step_interpreted(walk) ? WALK_ON : WALK_CUT;
    else
        result = java_step_blob(walk) ? WALK_ON : WALK_CUT;

    /* A walk that fails before its limit has taken a wrong step, so its frames may be those of old calls. */
    if (result == WALK_CUT && walk->frames < CHAIN_FRAMES_MAX && !state->is_at_upcall)
        walk_add(walk, ITEM_GUESS, ~0ULL, 0);

    /* Compiled code keeps anything in the frame pointer, so the unwinder must not follow it. */
    if (result == WALK_CUT)
        java_resume(walk, (struct resume_point){ 0, ~0ULL, 0 });
    return result;
}
