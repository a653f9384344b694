/* Walks a CPython thread's frames. */
#pragma once

#include "lib/languages/python.h"
#include "lib/languages/walkers/walk.bpf.h"

/* glibc and musl keep a thread's pthread_t at its thread pointer, or on arm64 just below it. */
#define PTHREAD_BYTES_MAX 4096

/* From 3.12, a frame with this owner or a later one lies on the evaluator's stack, and runs no code. */
#define OWNED_BY_EVALUATOR 3

/* From 3.14 a frame's reference to its code has flags. */
#define REFERENCE_FLAGS 3ULL

enum python_stage {
    PYTHON_BEGIN,
    PYTHON_THREADS,
    PYTHON_FRAMES
};

struct python_walk {
    __u64 stage;
    __u64 interpreter, thread;
    __u64 frame, cframe;
    __u64 code_type;
    __u64 is_entered; /* the last frame was an evaluator's first */
};

_Static_assert(sizeof(struct python_layout) <= sizeof((struct interpreter_layout *)0)->details, "layout");
_Static_assert(sizeof(struct python_frame) <= CHAIN_KEY_MAX, "key");

/* Of a struct that was read to the start of walk->buffer. */
#define MEMBER(type, offset) (*(type *)((__u8 *)walk->buffer + ((offset)&0xff)))

static __always_inline bool python_read_struct(struct walk *walk, __u64 address, __u64 size)
{
    return read_bytes(walk->buffer, size & 0xff, address);
}

/* Gives how many bytes it copied: 0 for anything but a plain str. */
static __always_inline __u64 python_copy_text(struct walk *walk, __u64 object, bool keeps_end, __u8 *to,
                                              __u32 *ret_width)
{
    const struct python_layout *layout = (void *)walk->layout.details;
    if (!python_read_struct(walk, object, layout->text_state + sizeof(__u32)))
        return 0;

    __u32 state = MEMBER(__u32, layout->text_state) >> (layout->text_kind_bit & 15);
    bool is_compact = state & 8, is_ascii = state & 16;
    __u64 whole = MEMBER(__u64, layout->text_length) * (state & 7), size = at_most(whole, PYTHON_TEXT_MAX);
    __u64 data = object + (is_ascii ? layout->text_ascii : layout->text_wide);
    *ret_width = state & 7;
    return is_compact && read_bytes(to, size, data + (keeps_end ? whole - size : 0)) ? size : 0;
}

static __always_inline void python_note_lines(struct walk *walk, __u64 lines)
{
    const struct python_layout *layout = (void *)walk->layout.details;
    struct python_frame *key = (void *)walk->key;
    if (!python_read_struct(walk, lines, layout->bytes_data))
        return;
    __u64 size = MEMBER(__u64, layout->bytes_size);
    key->lines_type = MEMBER(__u64, layout->object_type);
    key->lines_size = (__u32)size;
    if (read_bytes(key->lines_start, at_most(size, PYTHON_LINES_START), lines + layout->bytes_data))
        key->lines = lines;
}

/* `copy` is which of the code's instructions the thread runs, where threads have their own. */
__noinline int python_add_frame(struct walk *walk, __u64 code, __u64 instruction, __u64 copy)
{
    if (!walk)
        return false;
    const struct python_layout *layout = (void *)walk->layout.details;
    struct python_walk *state = (void *)walk->state;
    struct python_frame *key = (void *)walk->key;

    if (!python_read_struct(walk, code, layout->code_end))
        return false;
    __u64 type = MEMBER(__u64, layout->object_type);
    if (!type ||
        (type != state->code_type && READ(__u64, type + layout->type_name) != layout->code_type_name))
        return false;
    state->code_type = type;

    __builtin_memset(key, 0, __builtin_offsetof(struct python_frame, texts));
    if (copy > 0)
        instruction -= READ(__u64, MEMBER(__u64, layout->code_copies) + (1 + copy) * sizeof(__u64));
    else if (layout->minor >= 11)
        instruction -= code + layout->code_instructions;
    key->instruction = (__s32)(layout->minor == 10 ? 2 * instruction : instruction);
    key->first_line = MEMBER(__s32, layout->code_first_line);

    __u64 name = MEMBER(__u64, layout->code_name), file = MEMBER(__u64, layout->code_file);
    python_note_lines(walk, MEMBER(__u64, layout->code_lines));
    key->name_size = (__u16)python_copy_text(walk, name, false, key->texts, &key->name_width);
    key->file_size = (__u16)python_copy_text(
        walk, file, true, key->texts + at_most(key->name_size, PYTHON_TEXT_MAX), &key->file_width);
    walk_add(walk, ITEM_FRAME, 0,
             __builtin_offsetof(struct python_frame, texts) + key->name_size + key->file_size);
    return true;
}

/* An evaluator announces its C frame a moment before it fills that in. */
static __always_inline bool python_cframe_is_ready(const struct python_layout *layout, __u64 cframe)
{
    __u64 frame = READ(__u64, cframe + layout->cframe_frame);
    __u64 outer = READ(__u64, cframe + layout->cframe_previous);
    __u64 previous = READ(__u64, frame + layout->frame_previous);
    __u8 entry = READ(__u8, frame + layout->frame_entry);
    if (layout->minor == 11 ? entry : entry >= OWNED_BY_EVALUATOR)
        return previous == READ(__u64, outer + layout->cframe_frame);
    __u64 type = READ(__u64, READ(__u64, frame + layout->frame_code) + layout->object_type);
    return previous && READ(__u64, type + layout->type_name) == layout->code_type_name;
}

/* Looks at one thread's state. The list needs no knowledge of the C library's thread-local storage. */
__noinline int python_find_thread(struct walk *walk)
{
    if (!walk)
        return WALK_CUT;
    const struct python_layout *layout = (void *)walk->layout.details;
    struct python_walk *state = (void *)walk->state;

    if (!state->thread) {
        state->interpreter =
            READ(__u64, state->stage == PYTHON_BEGIN ? layout->interpreters
                                                     : state->interpreter + layout->interpreter_next);
        state->thread = READ(__u64, state->interpreter + layout->interpreter_threads);
        state->stage = PYTHON_THREADS;
        return state->interpreter ? WALK_ON : WALK_WHOLE;
    }

    __u64 thread = state->thread, id = READ(__u64, thread + layout->thread_id);
    state->thread = READ(__u64, thread + layout->thread_next);
    bool is_alone = IS_ARM64 && walk->threads == 1 && !state->thread;
    if (walk->thread_pointer - id >= PTHREAD_BYTES_MAX && !is_alone)
        return WALK_ON;

    __u64 frame = READ(__u64, thread + layout->thread_frame);
    if (layout->minor == 11 || layout->minor == 12) {
        state->cframe =
            python_cframe_is_ready(layout, frame) ? frame : READ(__u64, frame + layout->cframe_previous);
        frame = READ(__u64, state->cframe + layout->cframe_frame);
    }
    /* A thread has an empty state in each other interpreter, and for each thread that it is starting. */
    if (frame && (layout->minor < 15 || READ(__u64, frame + layout->frame_previous))) {
        state->frame = frame;
        state->stage = PYTHON_FRAMES;
    }
    return WALK_ON;
}

__noinline int python_step(struct walk *walk)
{
    if (!walk)
        return WALK_CUT;
    const struct python_layout *layout = (void *)walk->layout.details;
    struct python_walk *state = (void *)walk->state;
    if (state->stage != PYTHON_FRAMES)
        return python_find_thread(walk);

    __u64 frame = state->frame;
    if (!frame)
        return state->is_entered || layout->minor < 11 ? WALK_WHOLE : WALK_CUT;
    if (!python_read_struct(walk, frame, layout->frame_end))
        return WALK_CUT;
    state->frame = MEMBER(__u64, layout->frame_previous);

    __u8 entry = MEMBER(__u8, layout->frame_entry);
    state->is_entered = layout->minor == 11 ? entry : layout->minor > 11 && entry >= OWNED_BY_EVALUATOR;
    if (state->is_entered && layout->minor > 11) {
        walk_add(walk, ITEM_PLACE, frame, 0);
        return WALK_ON;
    }

    __u64 instruction = layout->minor < 11 ? (__u64)MEMBER(__s32, layout->frame_instruction)
                                           : MEMBER(__u64, layout->frame_instruction);
    if (!python_add_frame(walk, MEMBER(__u64, layout->frame_code) & ~REFERENCE_FLAGS, instruction,
                          layout->code_copies ? MEMBER(__u32, layout->frame_copy) : 0))
        return WALK_CUT;
    if (state->is_entered) {
        walk_add(walk, ITEM_PLACE, state->cframe, 0);
        state->cframe = READ(__u64, state->cframe + layout->cframe_previous);
    }
    return WALK_ON;
}
