/* CPython, as the BPF program and the inspector agree on it. */
#pragma once

#include <linux/types.h>

/* Of a name's start and a path's end, in bytes. */
#define PYTHON_TEXT_MAX 256

#define PYTHON_LINES_START 32

/* Each of 16 bits is the offset of a member in the struct that its name starts with. */
struct python_layout {
    __u64 interpreters;   /* the address of their list's head */
    __u64 code_type_name; /* the address of the text "code" */
    __u16 minor;
    __u16 interpreter_next, interpreter_threads;
    __u16 thread_next, thread_id, thread_frame; /* in 3.11 and 3.12, the last leads to a C frame */
    __u16 cframe_frame, cframe_previous;
    __u16 frame_previous, frame_code, frame_instruction, frame_entry, frame_copy, frame_end;
    __u16 code_name, code_file, code_lines, code_first_line, code_instructions, code_copies, code_end;
    __u16 object_type, type_name, bytes_size, bytes_data;
    __u16 text_length, text_state, text_ascii, text_wide;
    __u16 text_kind_bit; /* in its state; the bits for compact and ASCII follow */
};

/* A frame's key. Code objects' addresses are reused at once, so it has the texts themselves. */
struct python_frame {
    __u64 lines, lines_type; /* the bytes object with its table of lines, and what tells it from another */
    __u32 lines_size;
    __u8 lines_start[PYTHON_LINES_START];
    __s32 first_line;
    __s32 instruction; /* in bytes; negative before the first */
    __u16 name_size, file_size;
    __u32 name_width, file_width; /* of a character: 1, 2 or 4 */
    __u8 texts[2 * PYTHON_TEXT_MAX];
};
