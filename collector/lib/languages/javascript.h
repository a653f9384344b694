/* Node's V8, as the BPF program and the inspector agree on it. Addresses of objects are without their tag. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* What is the same in all versions. The inspector compares it with what the build says of itself. */
enum {
    V8_MAP_TYPE = 12,
    V8_ARRAY_LENGTH = 8,
    V8_ARRAY_DATA = 16,
    V8_STRING_LENGTH = 12,
    V8_STRING_DATA = 16, /* its characters, or the string that it refers to */
    V8_STRING_MORE = 24, /* the second half, a slice's start, or the address of external characters */
    V8_SCRIPT_SOURCE = 8,
    V8_SCRIPT_NAME = 16,
    V8_SCRIPT_FIRST_LINE = 24,
    V8_SCRIPT_ID = 64,
    V8_SCRIPT_END = 72,
    V8_SCOPE_LOCALS = 24,
    V8_CODE_KIND_MASK = 15,
};

/* The bits of a string's type. */
enum {
    V8_SEQUENTIAL = 0,
    V8_CONS = 1,
    V8_EXTERNAL = 2,
    V8_SLICED = 3,
    V8_THIN = 5,
    V8_REPRESENTATION = 7,
    V8_ONE_BYTE = 8,
    V8_UNCACHED = 16,
    V8_FIRST_NONSTRING = 128,
};

/* Each of 16 bits is a type's number, or the offset of a member in the object that its name starts with. */
struct javascript_layout {
    __u64 text, text_size; /* the file's code, which holds V8's builtins */
    __u64 exit_frames;     /* a bit for each type of frame that leads to native code */
    __u16 isolate_exit_frame, isolate_entry_frame, isolate_fast_fp, isolate_fast_pc, isolate_builtins;
    __u16 function_shared;
    __u16 shared_name, shared_script, shared_flags;
    __u16 scope_variables; /* in words */
    __u16 bytecode_positions, bytecode_data;
    __u16 stream_header; /* before V8 11 a code object is its own stream of instructions */
    __u16 code_data, code_positions, code_flags, code_size;
    __u16 data_literals, data_id, data_shared, data_inlinings; /* of deoptimization data, in words */
    __u16 type_map, type_function, type_first_context, type_last_context, type_shared, type_wrapper,
        type_scope, type_script, type_debug_info, type_bytecode, type_code, type_stream;
    __u16 kind_baseline;      /* optimized code has the later kinds */
    __u16 position_flag_bits; /* below the code's offset in a table of positions */
};

/* Of a name's start and a path's end, in bytes. */
#define JAVASCRIPT_TEXT_MAX 256

/* A text is a row of parts. Each starts with two bytes: the number of its characters, and their width. */
#define JAVASCRIPT_PART_MAX 254

/* A frame's key. V8 moves and frees all that a name is made of, so it has the texts themselves. */
struct javascript_frame {
    __u64 isolate, script; /* for its line */
    __u32 script_id, source_length;
    struct javascript_place {
        __u64 bytecode, positions; /* these are 0 in optimized code, whose position the walker finds */
        __u64 baseline_offsets;    /* 0 in the interpreter */
        __u32 bytecode_length;
        __s32 offset; /* in the baseline code, the bytecode or else the script; negative if unknown */
    } place;
    __u16 file_size, name_size;
    __u8 is_named, is_long, is_inlined;  /* a long name is cut */
    __u8 texts[3 * JAVASCRIPT_TEXT_MAX]; /* the file's, then the name's */
};

/* 0 for a small integer. A weak reference has a second bit. */
static inline __u64 v8_object(__u64 word)
{
    return word & 1 ? word & ~3ULL : 0;
}

static inline __s32 v8_integer(__u64 word)
{
    return (__s32)(word >> 32);
}

/* Looks in a table of source positions for the last one at or before an offset in the code. */
struct v8_search {
    __u64 position; /* 0 while there is none */
    __u64 number;
    __u32 left; /* to that offset, from the table's own start at -1 */
    __u8 bits, is_position;
};

/* Takes the table's next byte. Gives false once the position is found. */
static inline bool v8_search_take(struct v8_search *search, __u8 byte, __u16 flag_bits)
{
    __u64 number = search->number | (__u64)(byte & 0x7f) << (search->bits & 63);
    search->number = byte & 0x80 ? number : 0;
    search->bits = byte & 0x80 ? (__u8)(search->bits + 7) : 0;
    if (byte & 0x80)
        return true;

    search->is_position ^= 1;
    if (!search->is_position) {
        search->position += number >> 1 ^ -(number & 1);
        return true;
    }
    number >>= flag_bits & 3;
    if (number > search->left)
        return false;
    search->left -= (__u32)number;
    return true;
}

/* Each is -1 if the position has none. One with the lowest bit set is in V8's own sources. */
static inline __s32 v8_position_offset(__u64 position)
{
    return position & 1 ? -1 : (__s32)(position >> 1 & 0x3fffffff) - 1;
}

static inline __s32 v8_position_inlining(__u64 position)
{
    return (__s32)(position >> 31 & 0xffff) - 1;
}
