/* Between the collector and one profile's inspector, which reads the memory of its interpreters. */
#pragma once

#include "lib/base/macros.h"
#include "lib/languages/chain.h"
#include "lib/samples/record.h"

#define INSPECTOR_MESSAGE_MAX (256 * KIB)

enum inspector_message_type {
    /* To the inspector. A message's session is the pid that it is about. */
    INSPECT_MAPPING, /* struct interpreter_mapping */
    INSPECT_CHAIN,   /* a struct chain_header and its items */

    /* From the inspector. */
    INSPECTED_LAYOUT, /* struct inspected_layout */
    INSPECTED_CHAIN,  /* one for each chain, in order: a struct named_chain, or nothing for a stranger's */
    INSPECTED_WARNING /* text */
};

/* Code of a file that may hold an interpreter. */
struct interpreter_mapping {
    enum language_id language;
    pid_t pid;
    uint64_t time;
    struct record_mmap area;
    char path[];
};

struct inspected_layout {
    struct exec_identity exec;
    struct interpreter_layout layout;
};

/* Its items follow, innermost first and without padding. */
struct named_chain {
    uint32_t language;
    uint16_t is_whole;

    /* Frames that get no place stand for one call of the evaluator, together or each. */
    uint16_t has_call_for_each;
    uint64_t evaluator, evaluator_size;
};

/* A frame is followed by its name and its source file, each with a NUL, and a resume point by itself. */
struct named_item {
    uint64_t place; /* of an ITEM_PLACE or an ITEM_GUESS */
    uint32_t line;
    uint16_t kind; /* enum item_kind */
    uint8_t role;  /* enum frame_role */
    uint8_t is_inlined;
};
