/* The frames at one address, as bytes: the inlined ones, innermost first, and then their function. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "worker/names/symbol.h"

#define SOURCE_FRAMES_MAX 64
#define SOURCE_FRAMES_BYTES_MAX (SOURCE_FRAMES_MAX * (sizeof(uint32_t) + 2 * (size_t)SYMBOL_NAME_MAX))

/* Stands for those that are past that number. */
#define SOURCE_FRAMES_MISSING "[inlined frames missing]"

/* What is unknown is "" or 0. */
struct source_frame {
    const char *name;
    const char *source;
    uint32_t line;
};

/* Demangles the name. Of a path that is too long it keeps the end. */
void source_frames_add(struct buffer *frames, struct source_frame frame);

/* Gives how many there are: none if the bytes are malformed. The texts point into them. */
size_t source_frames_read(const void *bytes, size_t size, struct source_frame ret[SOURCE_FRAMES_MAX]);
