/* Walks the frames of a thread that runs V8. docs/internals/node.md explains the steps. */
#pragma once

#include "lib/languages/walkers/javascript_names.bpf.h"

#if IS_ARM64
#define V8_ISOLATE(registers) ((registers).regs[26] - 256)
#define V8_BYTECODE(registers) ((registers).regs[20])
#define V8_BYTECODE_OFFSET(registers) ((registers).regs[19])
#define V8_ENTRY_NEXT_EXIT (-24)
#define V8_ENTRY_CALLER_SP 160
#define V8_ADDRESS_MASK ((1ULL << 48) - 1) /* a return address may be signed */
#else
#define V8_ISOLATE(registers) ((registers).r13 - 128)
#define V8_BYTECODE(registers) ((registers).r12)
#define V8_BYTECODE_OFFSET(registers) ((registers).r9)
#define V8_ENTRY_NEXT_EXIT (-64)
#define V8_ENTRY_CALLER_SP 16
#define V8_ADDRESS_MASK (~0ULL)
#endif

/* A frame that runs no function has twice its type in the place of a context. */
#define V8_ENTRY_MARKER 2
#define V8_CONSTRUCT_ENTRY_MARKER 4
#define V8_MARKER_END 128

/* The types of classes and of built-in constructors follow that of plain functions. */
#define V8_FUNCTION_TYPES 17

#define V8_WINDOW sizeof(((struct walk *)0)->buffer)
#define V8_THREAD_WINDOWS 10
#define V8_CODE_ALIGNMENT 32
#define V8_CODE_BYTES_MAX (256 * 1024)
#define V8_POSITIONS_BYTES_MAX (64 * 1024)

/* V8 may copy its builtins to the end of its range for code. */
#define V8_BUILTINS_BYTES_MAX (4 * 1024 * 1024)

#define V8_HINTS 16384

enum v8_stage {
    V8_BEGIN,
    V8_FIND_ISOLATE,
    V8_FRAME,
    V8_FIND_CODE,
    V8_WITHOUT_CODE,
    V8_FIND_POSITION,
    V8_ADD_OPTIMIZED
};

/* What is known of the pc in a frame. */
enum v8_pc_kind {
    V8_RETURN_ADDRESS,
    V8_INTERRUPTED, /* it may be in a callee that has no frame */
    V8_GUESSED      /* that callee's return address, if it has pushed nothing */
};

/* The words about a frame pointer. */
struct v8_frame {
    __u64 bytecode_offset, bytecode, argument_count, function, context;
    __u64 caller_fp, caller_pc;
};

struct v8_walk {
    struct v8_names names;
    __u8 stage, pc_kind;
    __u8 has_function; /* since the last native frame */
    __u8 is_callee;    /* the code is not that of the frame */
    __u32 left;        /* of the windows or bytes that a search may still read */
    __u64 outermost, builtins;
    __u64 pc, sp, fp;
    __u64 bytecode_offset, bytecode, caller_fp, caller_pc;
    __u64 shared;      /* 0 if the frame has no function */
    __u64 code_shared; /* what the optimized code was compiled for */
    __u64 site, cursor, literals, inlinings;
    __u64 due; /* the function that the next step adds, with its tag */
    struct v8_search search;
};

_Static_assert(sizeof(struct v8_walk) <= sizeof((struct walk *)0)->state, "state");

#define V8_STATE ((struct v8_walk *)walk->state)

/* What the searches found for a pc. All processes and CPUs share these, so each is checked before its use. */
struct v8_hint {
    __u64 stream;
    __u64 position, check;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, V8_HINTS);
    __type(key, __u32);
    __type(value, struct v8_hint);
} v8_hints SEC(".maps");

static __always_inline __u64 v8_thread(struct walk *walk)
{
    return v8_mix(v8_mix(walk->header.generation) + bpf_get_current_pid_tgid());
}

/* A return address stands for the call before it. */
static __always_inline __u64 v8_instruction(struct walk *walk)
{
    return V8_STATE->pc - (V8_STATE->pc_kind != V8_INTERRUPTED);
}

static __always_inline struct v8_hint *v8_hint_of(struct walk *walk)
{
    __u32 index = (__u32)v8_mix(v8_instruction(walk)) % V8_HINTS;
    return bpf_map_lookup_elem(&v8_hints, &index);
}

static __always_inline bool v8_is_entry(__u64 marker)
{
    return marker == V8_ENTRY_MARKER || marker == V8_CONSTRUCT_ENTRY_MARKER;
}

static __always_inline bool v8_is_builtin(struct walk *walk, __u64 pc)
{
    return pc - V8_LAYOUT->text < V8_LAYOUT->text_size || pc - V8_STATE->builtins < V8_BUILTINS_BYTES_MAX;
}

static __always_inline int v8_go_to(struct walk *walk, __u64 fp, __u64 pc)
{
    struct v8_walk *state = V8_STATE;
    if (fp <= state->fp || fp > state->outermost)
        return WALK_CUT;
    state->sp = state->fp;
    state->fp = fp;
    state->pc = pc & V8_ADDRESS_MASK;
    state->pc_kind = V8_RETURN_ADDRESS;
    state->stage = V8_FRAME;
    return WALK_ON;
}

static __always_inline int v8_go_to_caller(struct walk *walk)
{
    return v8_go_to(walk, V8_STATE->caller_fp, V8_STATE->caller_pc);
}

static __always_inline int v8_go_without_code(struct walk *walk)
{
    V8_STATE->stage = V8_WITHOUT_CODE;
    return WALK_ON;
}

/* Naming waits for the next step, since calls in a BPF program nest only eight deep. */
static __always_inline void v8_add(struct walk *walk, __u64 shared, bool is_inlined)
{
    V8_STATE->due = shared | 1;
    V8_KEY->is_inlined = is_inlined;
}

static __always_inline void v8_reset_key(struct walk *walk, __u64 isolate)
{
    __builtin_memset(walk->key, 0, __builtin_offsetof(struct javascript_frame, texts));
    V8_KEY->isolate = isolate;
    V8_KEY->place.offset = -1;
}

/* An isolate is this thread's if it entered JavaScript on this stack. A thread's pointer is above its stack.
 */
__noinline int v8_try_isolate(struct walk *walk, __u64 isolate)
{
    if (!walk)
        return false;
    const struct javascript_layout *layout = V8_LAYOUT;
    struct v8_walk *state = V8_STATE;
    __u64 sp = SP(walk->registers);
    __u64 size = (walk->thread_pointer > sp ? walk->thread_pointer : walk->header.exec.start_stack) - sp;
    if (isolate % sizeof(__u64) != 0 || isolate >> 16 == 0 || isolate >> 56 != 0 || isolate - sp < size)
        return false;
    state->outermost = READ(__u64, isolate + layout->isolate_entry_frame);
    if (state->outermost - sp >= size || !v8_is_entry(READ(__u64, state->outermost - sizeof(__u64))))
        return false;

    v8_reset_key(walk, isolate);
    state->builtins = READ(__u64, isolate + layout->isolate_builtins);
    state->fp = sp - 1;

    /* Native code need not keep frame pointers, so V8 notes where it was left. */
    __u64 fp = READ(__u64, isolate + layout->isolate_exit_frame);
    __u64 marker = fp ? READ(__u64, fp - sizeof(__u64)) : 0;
    if (marker < V8_MARKER_END && layout->exit_frames >> marker / 2 & 1 && v8_go_to(walk, fp, 0) == WALK_ON)
        return true;
    fp = READ(__u64, isolate + layout->isolate_fast_fp);
    if (fp && v8_go_to(walk, fp, READ(__u64, isolate + layout->isolate_fast_pc)) == WALK_ON)
        return true;

    state->fp = FP(walk->registers);
    state->sp = sp;
    state->pc = PC(walk->registers);
    state->pc_kind = V8_INTERRUPTED;
    state->stage = V8_FRAME;
    return true;
}

/* In native code no register holds the isolate, but the thread's own storage does, near its pointer. */
__noinline int v8_find_isolate(struct walk *walk)
{
    if (!walk)
        return WALK_CUT;
    __u64 window = V8_STATE->left++;
    if (window == V8_THREAD_WINDOWS)
        return WALK_WHOLE;
    window = walk->thread_pointer / V8_WINDOW + (window % 2 ? ~(window / 2) : window / 2);
    if (read_bytes(walk->buffer, V8_WINDOW, window * V8_WINDOW))
        for (__u64 i = 0; i < V8_WINDOW / sizeof(__u64); i++)
            if (v8_try_isolate(walk, walk->buffer[i]))
                break;
    return WALK_ON;
}

/* `offsets` is the table of the frame's baseline code, with the pc at `offset`; or else 0. */
__noinline int v8_add_unoptimized(struct walk *walk, __u64 offsets, __u64 offset)
{
    if (!walk)
        return WALK_CUT;
    const struct javascript_layout *layout = V8_LAYOUT;
    struct v8_walk *state = V8_STATE;
    if (!state->shared)
        return v8_go_to_caller(walk);

    /* In the place of the interpreter's offset, baseline code has an object. */
    if ((offsets || (__u32)state->bytecode_offset == 0) &&
        v8_read(walk, state->bytecode, layout->bytecode_data) == layout->type_bytecode) {
        __u32 length = (__u32)v8_integer(V8_MEMBER(__u64, V8_ARRAY_LENGTH));
        /* The interpreter counts from the tagged address, and stores its offset only before calls. */
        __u64 start = layout->bytecode_data - 1U, running = V8_BYTECODE_OFFSET(walk->registers) - start;
        if (!offsets && state->pc_kind != V8_RETURN_ADDRESS && running < length &&
            V8_BYTECODE(walk->registers) == state->bytecode + 1)
            offset = running;
        else if (!offsets)
            offset = (__u64)v8_integer(state->bytecode_offset) - start;
        V8_KEY->place = (struct javascript_place){ state->bytecode,
                                                   v8_object(V8_MEMBER(__u64, layout->bytecode_positions)),
                                                   offsets, length, (__s32)offset };
    }
    v8_add(walk, state->shared, false);
    return v8_go_to_caller(walk);
}

/* Takes the frame again, as the caller of what was interrupted. */
static __always_inline int v8_guess_caller(struct walk *walk)
{
    struct v8_walk *state = V8_STATE;
#if IS_ARM64
    state->pc = walk->registers.regs[30] & V8_ADDRESS_MASK;
#else
    state->pc = READ(__u64, state->sp);
    if (state->pc == state->fp)
        state->pc = READ(__u64, state->sp + sizeof(__u64));
#endif
    state->pc_kind = V8_GUESSED;
    state->stage = V8_FRAME;
    /* Mostly it is one of the interpreter's values, and the heap is not worth a search for code. */
    if (state->pc >> 16 == 0 || (__u32)state->pc == 0 ||
        (state->pc % 8 == 1 &&
         v8_type_of_map(walk, READ(__u64, v8_object(READ(__u64, state->pc - 1)))) == V8_LAYOUT->type_map))
        state->pc = V8_LAYOUT->text;
    return WALK_ON;
}

/* For a pc that is not in the code of the frame's function. */
__noinline int v8_take_without_code(struct walk *walk)
{
    if (!walk)
        return WALK_CUT;
    struct v8_walk *state = V8_STATE;
    if (state->pc_kind == V8_INTERRUPTED && state->shared)
        return v8_guess_caller(walk);
    /* Optimized code may have left the interpreter's words in its frame. */
    if (state->pc_kind == V8_RETURN_ADDRESS && !v8_is_builtin(walk, state->pc))
        state->bytecode = 0;
    return v8_add_unoptimized(walk, 0, 0);
}

/* The code object is in walk->buffer. */
__noinline int v8_take_optimized(struct walk *walk, struct v8_hint *hint, __u64 offset)
{
    if (!walk || !hint)
        return WALK_CUT;
    const struct javascript_layout *layout = V8_LAYOUT;
    struct v8_walk *state = V8_STATE;
    __u64 positions = v8_object(V8_MEMBER(__u64, layout->code_positions));
    __u64 data = v8_object(V8_MEMBER(__u64, layout->code_data)) + V8_ARRAY_DATA;
    if (!read_bytes(walk->buffer, (layout->data_inlinings + 1U) * sizeof(__u64) & 0xff, data))
        return v8_go_without_code(walk);

    __u64 id = V8_MEMBER(__u64, layout->data_id * sizeof(__u64));
    state->literals = v8_object(V8_MEMBER(__u64, layout->data_literals * sizeof(__u64)));
    state->inlinings = v8_object(V8_MEMBER(__u64, layout->data_inlinings * sizeof(__u64)));
    state->code_shared = v8_object(V8_MEMBER(__u64, layout->data_shared * sizeof(__u64)));
    if (layout->type_wrapper)
        state->code_shared = v8_object(READ(__u64, state->code_shared + sizeof(__u64)));
    state->is_callee = state->code_shared != state->shared;
    if (state->is_callee && state->pc_kind != V8_INTERRUPTED)
        return v8_go_without_code(walk);

    state->search = (struct v8_search){ .left = (__u32)offset + 1 };
    /* An isolate never gives two pieces of optimized code the same id. */
    state->site = v8_mix(v8_mix(v8_thread(walk) + id) + offset);
    __u64 position = *(volatile __u64 *)&hint->position;
    if (hint->check == (state->site ^ position)) {
        state->search.position = position;
        state->stage = V8_ADD_OPTIMIZED;
        return WALK_ON;
    }
    state->left = (__u32)v8_integer(READ(__u64, positions + V8_ARRAY_LENGTH));
    if (state->left > V8_POSITIONS_BYTES_MAX)
        state->left = 0;
    state->cursor = positions + V8_ARRAY_DATA;
    state->stage = V8_FIND_POSITION;
    return WALK_ON;
}

#define V8_NOT_CODE (-1)

/* Gives V8_NOT_CODE unless this is a stream of instructions that holds the pc. */
__noinline int v8_take_stream(struct walk *walk, __u64 stream)
{
    if (!walk)
        return WALK_CUT;
    const struct javascript_layout *layout = V8_LAYOUT;
    struct v8_walk *state = V8_STATE;
    __u64 code = stream, offset = v8_instruction(walk) - stream - layout->stream_header;
    if (layout->type_stream) {
        if (v8_read(walk, stream, 2 * sizeof(__u64)) != layout->type_stream)
            return V8_NOT_CODE;
        code = v8_object(walk->buffer[1]);
    }
    struct v8_hint *hint = v8_hint_of(walk);
    if (!hint || v8_read(walk, code, 8 * sizeof(__u64)) != layout->type_code ||
        offset >= V8_MEMBER(__u32, layout->code_size))
        return V8_NOT_CODE;
    hint->stream = stream;

    __u32 kind = V8_MEMBER(__u32, layout->code_flags) & V8_CODE_KIND_MASK;
    if (kind > layout->kind_baseline)
        return v8_take_optimized(walk, hint, offset);
    if (kind == layout->kind_baseline && v8_object(V8_MEMBER(__u64, layout->code_data)) == state->bytecode)
        return v8_add_unoptimized(walk, v8_object(V8_MEMBER(__u64, layout->code_positions)), offset);
    return v8_go_without_code(walk);
}

static __always_inline bool v8_may_be_object(__u64 word)
{
    return (word & 0xff00000000000007) == 1;
}

/* Gives 1 if the search is over. */
__noinline int v8_try_stream(struct walk *walk, __u64 offset)
{
    if (!walk)
        return true;
    const __u64 *words = &walk->buffer[at_most(offset / sizeof(__u64), V8_WINDOW / sizeof(__u64) - 2)];
    return V8_STATE->cursor + offset < V8_STATE->pc && v8_may_be_object(words[0]) &&
           v8_may_be_object(words[1]) &&
           v8_type_of_map(walk, words[0]) == (V8_LAYOUT->type_stream ?: V8_LAYOUT->type_code);
}

/*
 * A function does not lead to the code that runs, once that was entered in a loop or replaced. So this looks
 * backwards from the pc for the header of its instructions.
 */
__noinline int v8_find_code(struct walk *walk)
{
    if (!walk)
        return WALK_CUT;
    struct v8_walk *state = V8_STATE;
    __u64 first = -(__u64)V8_LAYOUT->stream_header % V8_CODE_ALIGNMENT;
    if (state->left-- == 0 || !read_bytes(walk->buffer, V8_WINDOW, state->cursor))
        return v8_go_without_code(walk);

    for (int i = V8_WINDOW - V8_CODE_ALIGNMENT; i >= 0; i -= V8_CODE_ALIGNMENT) {
        if (v8_try_stream(walk, first + (__u64)i)) {
            int result = v8_take_stream(walk, state->cursor + first + (__u64)i);
            return result == V8_NOT_CODE ? v8_go_without_code(walk) : result;
        }
    }
    state->cursor -= V8_WINDOW;
    return WALK_ON;
}

__noinline int v8_take_position_byte(struct walk *walk, __u64 index)
{
    return walk && index < V8_STATE->left &&
           v8_search_take(&V8_STATE->search, V8_MEMBER(__u8, index), V8_LAYOUT->position_flag_bits);
}

__noinline int v8_find_position(struct walk *walk)
{
    if (!walk)
        return WALK_CUT;
    struct v8_walk *state = V8_STATE;
    __u64 taken = 0;
    if (!read_bytes(walk->buffer, at_most(state->left, V8_WINDOW / 2), state->cursor))
        state->left = state->search.position = 0;
    while (taken < V8_WINDOW / 2 && v8_take_position_byte(walk, taken))
        taken++;
    state->cursor += V8_WINDOW / 2;
    state->left -= V8_WINDOW / 2;

    struct v8_hint *hint = taken < V8_WINDOW / 2 ? v8_hint_of(walk) : 0;
    if (hint) {
        hint->check = state->site ^ state->search.position;
        hint->position = state->search.position;
        state->stage = V8_ADD_OPTIMIZED;
    }
    return WALK_ON;
}

/* Adds the innermost of the functions that the position lies in. */
__noinline int v8_add_optimized(struct walk *walk)
{
    if (!walk)
        return WALK_CUT;
    struct v8_walk *state = V8_STATE;
    __s32 inlining = v8_position_inlining(state->search.position);
    V8_KEY->place.offset = v8_position_offset(state->search.position);
    if (inlining < 0) {
        v8_add(walk, state->code_shared, false);
        return state->is_callee ? v8_go_without_code(walk) : v8_go_to_caller(walk);
    }

    /* Each inlining has the position of its call, and its function's index among the literals. */
    const __u64 size = 2 * sizeof(__u64);
    if (!read_bytes(walk->buffer, size, state->inlinings + V8_ARRAY_DATA + (__u64)inlining * size))
        return WALK_CUT;
    __s32 index = (__s32)walk->buffer[1];
    state->search.position = walk->buffer[0];
    v8_add(walk,
           index < 0 ? state->code_shared
                     : v8_object(READ(__u64, state->literals + V8_ARRAY_DATA + (__u64)index * 8)),
           true);
    return WALK_ON;
}

/* The frames since the last native one take the place of all generated code up to this caller. */
static __always_inline void v8_end_run(struct walk *walk, struct resume_point caller)
{
    __u64 isolate = V8_KEY->isolate;
    walk_add(walk, ITEM_PLACE, caller.sp - 1, 0);
    *(struct resume_point *)walk->key = caller;
    walk_add(walk, ITEM_RESUME, 0, sizeof caller);
    v8_reset_key(walk, isolate);
    V8_STATE->has_function = false;
}

/* Native code called JavaScript here. */
__noinline int v8_take_entry(struct walk *walk)
{
    if (!walk)
        return WALK_CUT;
    struct v8_walk *state = V8_STATE;
    v8_end_run(walk,
               (struct resume_point){ state->caller_pc, state->fp + V8_ENTRY_CALLER_SP, state->caller_fp });
    if (state->fp == state->outermost)
        return WALK_WHOLE;

    /* A fast call leaves no exit frame, but V8 and Node are built with frame pointers. */
    __u64 exit = READ(__u64, state->fp + V8_ENTRY_NEXT_EXIT);
    return exit ? v8_go_to(walk, exit, 0) : v8_go_to_caller(walk);
}

/* Until a first function is found, the frame may be a native one that happens to hold one. */
__noinline int v8_note_function(struct walk *walk, __u64 function, __u64 context)
{
    if (!walk)
        return false;
    const struct javascript_layout *layout = V8_LAYOUT;
    if (!V8_STATE->has_function) {
        int type = v8_read(walk, context, sizeof(__u64));
        if (type < layout->type_first_context || type > layout->type_last_context)
            return false;
    }
    if ((__u32)(v8_read(walk, function, layout->function_shared + sizeof(__u64)) - layout->type_function) >=
        V8_FUNCTION_TYPES)
        return false;
    V8_STATE->shared = v8_object(V8_MEMBER(__u64, layout->function_shared));
    return true;
}

__noinline int v8_take_frame(struct walk *walk)
{
    if (!walk)
        return WALK_CUT;
    struct v8_walk *state = V8_STATE;
    const struct v8_frame *frame = (void *)walk->buffer;
    __u64 start = state->fp - __builtin_offsetof(struct v8_frame, caller_fp);
    if (state->fp < state->sp || !read_bytes(walk->buffer, sizeof *frame, start))
        return WALK_CUT;

    /* What lies below the stack pointer is left from earlier calls. */
    __u64 words = (state->fp - state->sp) / sizeof(__u64), marker = words >= 1 ? frame->context : 0;
    state->caller_fp = frame->caller_fp;
    state->caller_pc = frame->caller_pc;
    state->bytecode = words >= 5 ? v8_object(frame->bytecode) : 0;
    state->bytecode_offset = frame->bytecode_offset;
    state->shared = 0;
    if (v8_is_entry(marker) && v8_is_builtin(walk, state->pc))
        return v8_take_entry(walk);
    if (marker & 1 && words >= 2 && !v8_note_function(walk, v8_object(frame->function), v8_object(marker)) &&
        state->has_function)
        v8_add(walk, 0, false);
    state->has_function |= state->shared != 0;

    if (v8_is_builtin(walk, state->pc) || (!state->shared && state->pc_kind != V8_INTERRUPTED))
        return v8_go_without_code(walk);
    struct v8_hint *hint = v8_hint_of(walk);
    int result = hint && hint->stream ? v8_take_stream(walk, hint->stream) : V8_NOT_CODE;
    if (result != V8_NOT_CODE)
        return result;
    state->cursor = state->pc / V8_WINDOW * V8_WINDOW;
    state->left = V8_CODE_BYTES_MAX / V8_WINDOW;
    if (!state->shared || state->pc_kind == V8_GUESSED) /* it may be no code of V8's at all */
        state->left /= 16;
    state->stage = V8_FIND_CODE;
    return WALK_ON;
}

__noinline int javascript_cut(struct walk *walk)
{
    if (walk && V8_STATE->has_function)
        v8_end_run(walk, (struct resume_point){ V8_STATE->pc, V8_STATE->fp, V8_STATE->fp });
    return 0;
}

static __always_inline int javascript_step(struct walk *walk)
{
    if (V8_STATE->due) {
        v8_add_function(walk, v8_object(V8_STATE->due));
        V8_STATE->due = 0;
    }
    switch (V8_STATE->stage) {
    case V8_BEGIN:
        V8_STATE->stage = V8_FIND_ISOLATE;
        v8_try_isolate(walk, V8_ISOLATE(walk->registers));
        return WALK_ON;
    case V8_FIND_ISOLATE:
        return v8_find_isolate(walk);
    case V8_FRAME:
        return v8_take_frame(walk);
    case V8_FIND_CODE:
        return v8_find_code(walk);
    case V8_WITHOUT_CODE:
        return v8_take_without_code(walk);
    case V8_FIND_POSITION:
        return v8_find_position(walk);
    default:
        return v8_add_optimized(walk);
    }
}
