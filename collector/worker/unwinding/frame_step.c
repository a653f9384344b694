#include "worker/unwinding/frame_step.h"

#include "worker/unwinding/frame_expression.h"

#include <dwarf.h>

/* Where a row has one of the caller's registers. With no operations, it has not been saved. */
struct location {
    Dwarf_Op room[3];
    Dwarf_Op *operations;
    size_t count;
};

static bool locate(Dwarf_Frame *row, unsigned number, struct location *ret)
{
    return dwarf_frame_register(row, (int)number, ret->room, &ret->operations, &ret->count) == 0;
}

static bool is_undefined(const struct location *location)
{
    return location->count == 0 && location->operations;
}

static bool as_offset(const struct location *location, int16_t *ret)
{
    const Dwarf_Op *operations = location->operations;

    /* Undefined counts as unchanged: libdw's defaults for x86-64 leave rbx undefined. */
    *ret = 0;
    if (location->count == 0)
        return true;
    if (location->count != 2 || operations[0].atom != DW_OP_call_frame_cfa ||
        operations[1].atom != DW_OP_plus_uconst)
        return false;
    *ret = (int16_t)operations[1].number;
    return *ret != 0 && *ret == (int64_t)operations[1].number;
}

static bool stack_pointer_is_cfa(Dwarf_Frame *row)
{
    struct location sp;
    return locate(row, REGISTER_SP, &sp) &&
           (sp.count == 0 || (sp.count == 2 && sp.operations[0].atom == DW_OP_call_frame_cfa &&
                              sp.operations[1].atom == DW_OP_stack_value));
}

struct frame_rule frame_rule_of(Dwarf_Frame *row)
{
    const struct frame_rule general = { .kind = RULE_GENERAL };
    struct location location;
    bool is_signal;
    Dwarf_Op *cfa;
    size_t count;

    int column = dwarf_frame_info(row, NULL, NULL, &is_signal);
    if (column < 0 || column >= FRAME_REGISTERS || !locate(row, column, &location))
        return (struct frame_rule){ .kind = RULE_NONE };
    if (is_undefined(&location))
        return (struct frame_rule){ .kind = RULE_OUTERMOST };
    if (is_signal || column != REGISTER_RETURN || !stack_pointer_is_cfa(row) ||
        dwarf_frame_cfa(row, &cfa, &count) != 0 || count != 1 || cfa->atom != DW_OP_bregx ||
        cfa->number >= FRAME_REGISTERS || cfa->number2 > INT32_MAX)
        return general;

    struct frame_rule rule = { .kind = RULE_OFFSETS,
                               .cfa_register = (uint8_t)cfa->number,
                               .cfa_offset = (int32_t)cfa->number2 };
    for (size_t i = 0; i < ARRAY_SIZE(preserved_registers); i++)
        if (!locate(row, preserved_registers[i], &location) || !as_offset(&location, &rule.saved_at[i]))
            return general;
    return rule;
}

static void keep(const struct frame *frame, unsigned number, struct frame *caller)
{
    uint64_t value;

    /* A call overwrites the link register, and the program counter is nobody's return address. */
    if (number == REGISTER_RETURN && !(HAS_LINK_REGISTER && frame->interrupted))
        return;
    if (frame_get(frame, number, &value))
        frame_set(caller, number, value);
}

static void restore(const struct stack_copy *stack, uint64_t address, const struct frame *frame,
                    unsigned number, struct frame *caller)
{
    uint64_t value;

    if (stack_read(stack, address, &value))
        frame_set(caller, number, value);
    else if (frame->interrupted && address < frame->registers[REGISTER_SP])
        keep(frame, number, caller); /* An epilogue has popped it, which compilers do not record. */
}

static enum step return_through(unsigned column, struct frame *caller)
{
    uint64_t address;

    if (!frame_get(caller, column, &address))
        return STEP_FAILED;
    frame_set(caller, REGISTER_PC, without_signature(address));
    return STEP_TAKEN;
}

static bool find_cfa(const struct frame_rule *rule, const struct frame *frame, uint64_t *ret)
{
    if (frame_get(frame, rule->cfa_register, ret)) {
        *ret += rule->cfa_offset;
        return true;
    }

    /*
     * On arm64 a step by frame pointer loses the stack pointer. But the frame pointer is the address of this
     * frame's record, and the rule has that record's distance from the CFA.
     */
    if (rule->cfa_register != REGISTER_SP || rule->saved_at[PRESERVED_FP] == 0 ||
        !frame_get(frame, REGISTER_FP, ret))
        return false;
    *ret -= rule->saved_at[PRESERVED_FP];
    return true;
}

enum step step_by_offsets(const struct frame_rule *rule, const struct stack_copy *stack,
                          const struct frame *frame, struct frame *caller)
{
    uint64_t cfa;

    if (!find_cfa(rule, frame, &cfa))
        return STEP_FAILED;
    frame_set(caller, REGISTER_SP, cfa);
    for (size_t i = 0; i < ARRAY_SIZE(preserved_registers); i++) {
        if (rule->saved_at[i] == 0)
            keep(frame, preserved_registers[i], caller);
        else
            restore(stack, cfa + rule->saved_at[i], frame, preserved_registers[i], caller);
    }
    return return_through(REGISTER_RETURN, caller);
}

static bool gives_value(const struct location *location)
{
    uint8_t last = location->operations[location->count - 1].atom;
    return last == DW_OP_stack_value || last == DW_OP_regx;
}

enum step step_by_row(Dwarf_Frame *row, const struct stack_copy *stack, const struct frame *frame,
                      struct frame *caller)
{
    struct expression_input input = { .frame = frame, .stack = stack };
    int column = dwarf_frame_info(row, NULL, NULL, &caller->interrupted);
    Dwarf_Op *operations;
    size_t count;
    uint64_t cfa;

    if (dwarf_frame_cfa(row, &operations, &count) != 0 ||
        !frame_expression_evaluate(operations, count, &input, &cfa))
        return STEP_FAILED;
    input.cfa = &cfa;

    for (unsigned number = 0; number < FRAME_REGISTERS; number++) {
        struct location location;
        uint64_t value;

        if (!locate(row, number, &location))
            continue;
        if (location.count == 0) {
            if (number == REGISTER_SP)
                frame_set(caller, number, cfa);
            else if (memchr(preserved_registers, (int)number, sizeof(preserved_registers)) ||
                     ((int)number == column && number != REGISTER_PC && frame->interrupted))
                keep(frame, number, caller);
        } else if (frame_expression_evaluate(location.operations, location.count, &input, &value)) {
            if (gives_value(&location))
                frame_set(caller, number, value);
            else
                restore(stack, value, frame, number, caller);
        }
    }
    return frame_get(caller, REGISTER_SP, &cfa) ? return_through(column, caller) : STEP_FAILED;
}
