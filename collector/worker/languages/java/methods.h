/* A method's names and lines. */
#pragma once

#include "lib/base/cursor.h"
#include "worker/languages/java/java.h"

struct java_reader {
    struct java_layout layout;
    const struct java_facts *facts;
    struct naming *naming;
};

/* As it is remembered. Its table of lines follows. */
struct java_method {
    uint16_t class_size, name_size, source_size;
    uint16_t code_size;
    char texts[];
};

/* Adds a struct java_method. The caller must show that the method was still there afterwards. */
bool java_method_read(const struct java_reader *reader, uint64_t address, struct buffer *out);

/* Adds its frame; an unnamed one if `method` is empty. A negative `bci` is the method's entry. */
void java_method_name(const struct java_reader *reader, struct span method, int64_t bci, bool is_inlined);

/* A number in HotSpot's compressed streams. */
uint32_t java_stream_number(const struct java_reader *reader, struct cursor *stream);
