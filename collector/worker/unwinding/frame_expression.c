#include "worker/unwinding/frame_expression.h"

#include <dwarf.h>

#define OPERATIONS_MAX 64

/* No operation pushes more than one value. */
struct values {
    uint64_t items[OPERATIONS_MAX];
    size_t count;
};

static bool push(struct values *values, uint64_t value)
{
    values->items[values->count++] = value;
    return true;
}

static bool pop(struct values *values, uint64_t *ret)
{
    if (values->count == 0)
        return false;
    *ret = values->items[--values->count];
    return true;
}

static bool push_copy(struct values *values, uint64_t depth)
{
    return depth < values->count && push(values, values->items[values->count - 1 - depth]);
}

static bool push_register(struct values *values, const struct frame *frame, uint64_t number, uint64_t offset)
{
    uint64_t value;
    return frame_get(frame, number, &value) && push(values, value + offset);
}

static bool combine(struct values *values, uint8_t atom)
{
    uint64_t left, right;
    if (!pop(values, &right) || !pop(values, &left))
        return false;

    switch (atom) {
    case DW_OP_swap:
        return push(values, right) && push(values, left);
    case DW_OP_plus:
        return push(values, left + right);
    case DW_OP_minus:
        return push(values, left - right);
    case DW_OP_mul:
        return push(values, left * right);
    case DW_OP_and:
        return push(values, left & right);
    case DW_OP_or:
        return push(values, left | right);
    case DW_OP_xor:
        return push(values, left ^ right);
    case DW_OP_shl:
        return push(values, right < 64 ? left << right : 0);
    case DW_OP_shr:
        return push(values, right < 64 ? left >> right : 0);
    case DW_OP_eq:
        return push(values, left == right);
    case DW_OP_ne:
        return push(values, left != right);
    case DW_OP_lt:
        return push(values, (int64_t)left < (int64_t)right);
    case DW_OP_le:
        return push(values, (int64_t)left <= (int64_t)right);
    case DW_OP_gt:
        return push(values, (int64_t)left > (int64_t)right);
    case DW_OP_ge:
        return push(values, (int64_t)left >= (int64_t)right);
    default:
        return false;
    }
}

static bool execute(struct values *values, const Dwarf_Op *operation, const struct expression_input *input)
{
    uint64_t value;

    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(values, operation->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(values, operation->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(values, input->frame, operation->atom - DW_OP_breg0, operation->number);
    case DW_OP_bregx:
        return push_register(values, input->frame, operation->number, operation->number2);
    case DW_OP_regx:
        return push_register(values, input->frame, operation->number, 0);
    case DW_OP_call_frame_cfa:
        return input->cfa && push(values, *input->cfa);
    case DW_OP_dup:
        return push_copy(values, 0);
    case DW_OP_over:
        return push_copy(values, 1);
    case DW_OP_pick:
        return push_copy(values, operation->number);
    case DW_OP_drop:
        return pop(values, &value);
    case DW_OP_deref:
        return pop(values, &value) && stack_read(input->stack, value, &value) && push(values, value);
    case DW_OP_plus_uconst:
        return pop(values, &value) && push(values, value + operation->number);
    case DW_OP_neg:
        return pop(values, &value) && push(values, -value);
    case DW_OP_not:
        return pop(values, &value) && push(values, ~value);
    case DW_OP_nop:
    case DW_OP_stack_value:
        return true;
    default:
        return combine(values, operation->atom);
    }
}

bool frame_expression_evaluate(const Dwarf_Op *operations, size_t count, const struct expression_input *input,
                               uint64_t *ret)
{
    struct values values = { 0 };

    if (count > OPERATIONS_MAX)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!execute(&values, &operations[i], input))
            return false;
    return pop(&values, ret);
}
