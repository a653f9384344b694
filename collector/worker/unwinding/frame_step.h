/* From a frame to its caller's, by the row of call-frame information that holds at its address. */
#pragma once

#include "lib/base/macros.h"
#include "worker/unwinding/frame.h"

#include <elfutils/libdw.h>

enum step {
    STEP_NO_RULE,
    STEP_FAILED,
    STEP_OUTERMOST,
    STEP_TAKEN
};

enum rule_kind {
    RULE_NONE = 1,
    RULE_OUTERMOST,
    RULE_DEAD_END, /* its caller cannot be found */
    RULE_OFFSETS,
    RULE_GENERAL /* only the row itself will do: it has expressions, or is a signal frame's */
};

/* A row in few bytes. Nearly every row is offsets from the canonical frame address (CFA). */
struct frame_rule {
    int32_t cfa_offset;
    uint8_t cfa_register;
    uint8_t kind;
    int16_t saved_at[ARRAY_SIZE(preserved_registers)]; /* 0 for a register that still has its value */
};

struct frame_rule frame_rule_of(Dwarf_Frame *row);

enum step step_by_offsets(const struct frame_rule *rule, const struct stack_copy *stack,
                          const struct frame *frame, struct frame *caller);
enum step step_by_row(Dwarf_Frame *row, const struct stack_copy *stack, const struct frame *frame,
                      struct frame *caller);
