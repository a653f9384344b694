/* Copies the name of one of V8's functions, and that of its script, into a frame's key. */
#pragma once

#include "lib/languages/javascript.h"
#include "lib/languages/walkers/walk.bpf.h"

#define V8_NO_TYPE 0xffff

/* A scope with so many variables has a table in the place of their names. */
#define V8_INLINED_NAMES_MAX 75

#define V8_DEBUG_INFO_SCRIPT 24
#define V8_TEXT_STEPS_MAX 24

#define V8_MAPS 32

struct v8_copy {
    __u64 string, rest;
    __u32 from, length; /* of a slice */
    __u32 used, room;   /* of the key's texts */
};

/* It lies at the start of walk->state. */
struct v8_names {
    struct v8_copy copy;
    __u64 maps[V8_MAPS]; /* each above its 16 bits of type; reads take most of a walk's time */
};

#define V8_NAMES ((struct v8_names *)walk->state)
#define V8_LAYOUT ((const struct javascript_layout *)walk->layout.details)
#define V8_KEY ((struct javascript_frame *)walk->key)

/* Of an object that was read to the start of walk->buffer. */
#define V8_MEMBER(type, offset) (*(type *)((__u8 *)walk->buffer + ((offset)&0xff)))

_Static_assert(sizeof(struct javascript_layout) <= sizeof((struct interpreter_layout *)0)->details, "layout");
_Static_assert(sizeof(struct javascript_frame) <= CHAIN_KEY_MAX, "key");

static __always_inline __u64 v8_mix(__u64 number)
{
    number = (number ^ number >> 32) * 0x9e3779b97f4a7c15;
    return number ^ number >> 29;
}

/* While the collector moves an object, the old copy has the new one's address in the place of its map. */
__noinline int v8_type_of_map(struct walk *walk, __u64 map)
{
    __u16 type;
    if (!walk || (map && !(map & 1) && !read_bytes(&map, sizeof map, map)) || !(map & 1))
        return V8_NO_TYPE;
    __u64 *known = &V8_NAMES->maps[v8_mix(map) % V8_MAPS];
    if (*known >> 16 == map)
        return (__u16)*known;
    if (!read_bytes(&type, sizeof type, v8_object(map) + V8_MAP_TYPE))
        return V8_NO_TYPE;
    *known = map << 16 | type;
    return type;
}

/* Reads an object's first bytes to walk->buffer, and gives its type. */
__noinline int v8_read(struct walk *walk, __u64 object, __u64 size)
{
    return walk && object && read_bytes(walk->buffer, size & 0xff, object)
               ? v8_type_of_map(walk, walk->buffer[0])
               : V8_NO_TYPE;
}

/* Follows one reference between strings, or copies one part. */
__noinline int v8_copy_part(struct walk *walk, int keeps_end)
{
    if (!walk)
        return WALK_CUT;
    struct v8_copy *copy = &V8_NAMES->copy;
    int type = v8_read(walk, copy->string, V8_STRING_DATA), kind = type & V8_REPRESENTATION;
    __u64 data = copy->string + V8_STRING_DATA, length = copy->length ?: V8_MEMBER(__u32, V8_STRING_LENGTH);
    if (type >= V8_FIRST_NONSTRING)
        return WALK_CUT;

    if (kind != V8_SEQUENTIAL) {
        if (!read_bytes(walk->buffer, kind == V8_THIN ? 8 : 16, data))
            return WALK_CUT;
        data = walk->buffer[1];
    }
    if (kind == V8_SLICED) {
        copy->from = (__u32)v8_integer(data);
        copy->length = (__u32)length;
    } else if (kind == V8_CONS) {
        /* V8 joins names from the right, so no more than one half ever waits. */
        if (copy->rest)
            return WALK_CUT;
        copy->rest = v8_object(data);
    }
    if (kind != V8_SEQUENTIAL && kind != V8_EXTERNAL) {
        copy->string = v8_object(walk->buffer[0]);
        return WALK_ON;
    }
    if (kind == V8_EXTERNAL && type & V8_UNCACHED)
        return WALK_CUT;

    __u64 is_wide = !(type & V8_ONE_BYTE), whole = length << is_wide;
    __u64 size = at_most(whole < copy->room ? whole : copy->room & ~1U, JAVASCRIPT_PART_MAX);
    __u8 *to = V8_KEY->texts + at_most(copy->used, 2UL * JAVASCRIPT_TEXT_MAX);
    if (!read_bytes(to + 2, size, data + ((__u64)copy->from << is_wide) + (keeps_end ? whole - size : 0)))
        return WALK_CUT;
    to[0] = (__u8)(size >> is_wide);
    to[1] = (__u8)(1 + is_wide);
    V8_KEY->is_long = size < whole;
    size += size > 0 ? 2 : 0;
    *copy = (struct v8_copy){ copy->rest, .used = copy->used + (__u32)size,
                              .room = copy->room > size ? copy->room - (__u32)size : 0 };
    return copy->string && !V8_KEY->is_long ? WALK_ON : WALK_WHOLE;
}

/* Gives the size of what it put at `start` in the key's texts, or -1. */
static __always_inline int v8_copy_text(struct walk *walk, __u64 word, __u32 start, bool keeps_end)
{
    struct v8_copy *copy = &V8_NAMES->copy;
    int result = WALK_ON;
    *copy = (struct v8_copy){ v8_object(word), .used = start, .room = JAVASCRIPT_PART_MAX };
    for (int i = 0; i < V8_TEXT_STEPS_MAX && result == WALK_ON; i++)
        result = v8_copy_part(walk, keeps_end);
    return result == WALK_WHOLE ? (int)(copy->used - start) : -1;
}

/* The key keeps what it has of the last frame's script, which is mostly the next one's too. */
__noinline int v8_note_script(struct walk *walk, __u64 script)
{
    if (!walk)
        return false;
    struct javascript_frame *key = V8_KEY;
    if (script == key->script)
        return true;
    int type = v8_read(walk, script, V8_SCRIPT_END);
    if (type == V8_LAYOUT->type_debug_info) {
        script = v8_object(V8_MEMBER(__u64, V8_DEBUG_INFO_SCRIPT));
        type = v8_read(walk, script, V8_SCRIPT_END);
    }
    key->script = key->script_id = key->source_length = key->file_size = 0;
    if (type != V8_LAYOUT->type_script)
        return type != V8_NO_TYPE;

    key->script = script;
    key->script_id = (__u32)v8_integer(V8_MEMBER(__u64, V8_SCRIPT_ID));
    key->source_length = READ(__u32, v8_object(V8_MEMBER(__u64, V8_SCRIPT_SOURCE)) + V8_STRING_LENGTH);
    int size = v8_copy_text(walk, V8_MEMBER(__u64, V8_SCRIPT_NAME), 0, true);
    key->file_size = size > 0 ? (__u16)size : 0;
    return true;
}

/* A compiled function's name is in its scope. If that is empty, the one that V8 inferred follows it. */
__noinline int v8_copy_name(struct walk *walk, __u64 name)
{
    if (!walk)
        return -1;
    __u64 inferred = 0;
    if (v8_read(walk, v8_object(name), V8_SCOPE_LOCALS + sizeof(__u64)) == V8_LAYOUT->type_scope) {
        __u64 locals = (__u32)v8_integer(V8_MEMBER(__u64, V8_SCOPE_LOCALS));
        __u64 index = 1 + V8_LAYOUT->scope_variables + locals + (locals < V8_INLINED_NAMES_MAX ? locals : 1);
        if (!read_bytes(walk->buffer, 3 * sizeof(__u64), v8_object(name) + index * sizeof(__u64)))
            return -1;
        name = walk->buffer[0];
        inferred = walk->buffer[2];
    }
    int size = name ? v8_copy_text(walk, name, V8_KEY->file_size, false) : 0;
    if (size != 0 || v8_read(walk, v8_object(inferred), sizeof(__u64)) >= V8_FIRST_NONSTRING)
        return size;
    return v8_copy_text(walk, inferred, V8_KEY->file_size, false);
}

/* Adds a frame for a SharedFunctionInfo, at the place that the key has. */
__noinline int v8_add_function(struct walk *walk, __u64 shared)
{
    if (!walk)
        return 0;
    const struct javascript_layout *layout = V8_LAYOUT;
    struct javascript_frame *key = V8_KEY;
    int size = -1;
    if (v8_read(walk, shared, layout->shared_flags + 2 * sizeof(__u32)) == layout->type_shared) {
        /* The function's number in its script follows its flags. The script's own has a scope of another
         * form. */
        bool is_script = V8_MEMBER(__u32, layout->shared_flags + sizeof(__u32)) == 0;
        __u64 name = V8_MEMBER(__u64, layout->shared_name);
        if (v8_note_script(walk, v8_object(V8_MEMBER(__u64, layout->shared_script))))
            size = is_script && key->script ? 0 : v8_copy_name(walk, name);
    }
    key->is_named = size >= 0;
    key->is_long &= size > 0;
    key->name_size = size > 0 ? (__u16)size : 0;
    walk_add(walk, ITEM_FRAME, 0,
             __builtin_offsetof(struct javascript_frame, texts) + key->file_size + key->name_size);
    key->place = (struct javascript_place){ .offset = -1 };
    return 0;
}
