/* The reader for the V8 in Node 18 to 26. */
#pragma once

#include "worker/languages/reader.h"

/* An interpreter's facts. Baseline code has no lines without them. */
struct bytecode_sizes {
    size_t count;
    uint8_t sizes[3 * 256]; /* `count` for each scale of operands */
};

int javascript_describe(struct interpreter *interpreter, const struct exports *exports, int memory,
                        struct error *error);
void javascript_name(const struct interpreter *interpreter, struct naming *naming, struct span key);
