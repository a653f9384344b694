/* A process for a language's reader: the input is a size of 4 bytes, that much memory, and a chain. */
#pragma once

#include "fuzz.h"
#include "lib/base/cursor.h"
#include "worker/inspector/readers.h"
#include "worker/language_frames.h"

#include <sys/mman.h>

#define MEMORY_START 0x1000

/* Gives the memory's descriptor, which is the same each time. */
static inline int take_memory(struct cursor *input)
{
    static int memory = -1;
    if (memory < 0)
        memory = memfd_create("memory", MFD_CLOEXEC);
    size_t size = cursor_u32(input);
    const void *bytes = cursor_array(input, size, 1);
    CHECK(ftruncate(memory, 0) == 0);
    CHECK(!bytes || pwrite(memory, bytes, size, MEMORY_START) == (ssize_t)size);
    return memory;
}

/* As the worker takes an inspector's answer. Gives whether a frame has a name. */
static inline bool check_answer(struct span answer)
{
    static struct language_frames frames;
    static const struct unwound unwound;
    AUTO(profile) *profile = profile_new();
    language_frames_read(&frames, answer, profile);
    language_frames_place(&frames, &unwound, true);
    CHECK(frames.placed == frames.count && frames.count <= LANGUAGE_FRAMES_MAX);

    bool has_name = false;
    for (size_t i = 0; i < frames.count; i++) {
        const struct profile_frame *frame = profile_frame_at(profile, frames.numbers[i]);
        CHECK(!frame->name || strlen(frame->name) <= 4 * PROFILE_NAME_MAX);
        CHECK(frame->role <= ROLE_SCAFFOLDING);
        has_name |= frame->name != NULL;
    }
    return has_name;
}

/* The second time, the names come from the memo. Gives whether a frame has a name. */
static inline bool check_chain(const struct interpreter *interpreter, int memory, struct cursor input)
{
    AUTO_FREE void *aligned = must_copy(input.left > 0 ? input.at : (const void *)"", MAX(input.left, 1U));
    AUTO_BUFFER struct buffer first = { 0 }, second = { 0 };
    struct memo memo = { 0 };
    struct span chain = { aligned, input.left };
    readers_name_chain(interpreter, &(struct naming){ memory, 1, &memo, &first, false }, chain);
    readers_name_chain(interpreter, &(struct naming){ memory, 1, &memo, &second, false }, chain);
    memo_release(&memo);
    CHECK(first.length <= INSPECTOR_MESSAGE_MAX && first.length == second.length);
    CHECK(memcmp(first.data, second.data, first.length) == 0);

    check_answer(chain); /* the inspector is not trusted either */
    return check_answer((struct span){ first.data, first.length });
}
