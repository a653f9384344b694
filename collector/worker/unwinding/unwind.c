#include "worker/unwinding/unwind.h"

#include "worker/unwinding/signal_frame.h"

/* What a frame pointer points to. */
struct frame_record {
    uint64_t fp, return_address;
};

struct walk {
    struct stack_copy stack;
    code_finder *find;
    void *userdata;
    uint64_t floor; /* no frame still to come lies below it */
    unsigned links; /* the last steps that went by frame pointer */
    bool pending;
    bool may_have_skipped; /* in the last step */
};

static bool find_code(struct walk *walk, uint64_t address, struct code *ret)
{
    *ret = (struct code){ 0 };
    enum code_status status = walk->find(address, ret, walk->userdata);
    walk->pending |= status == CODE_PENDING;
    return status == CODE_MAPPED;
}

static bool read_record(const struct walk *walk, uint64_t fp, struct frame_record *ret)
{
    if (fp < walk->floor || fp % sizeof(fp) != 0 || !stack_read(&walk->stack, fp, &ret->fp) ||
        !stack_read(&walk->stack, fp + sizeof(fp), &ret->return_address))
        return false;
    ret->return_address = without_signature(ret->return_address);
    return true;
}

/*
 * Code without rules may have made no frame, as in arm64's PLT. If it has, the link register is in its
 * record or, after a call, points back into itself. So one that points to code with rules is the caller's.
 */
static bool step_by_link_register(struct walk *walk, const struct code *code, const struct frame *frame,
                                  struct frame *caller)
{
    struct frame_record record;
    struct code calling;
    uint64_t link;

    if (!HAS_LINK_REGISTER || !frame->interrupted || !frame_get(frame, REGISTER_RETURN, &link))
        return false;
    link = without_signature(link);
    if (read_record(walk, frame->registers[REGISTER_FP], &record) && record.return_address == link)
        return false;
    if (!find_code(walk, link - 1, &calling) || !calling.rules ||
        !frame_rules_cover(calling.rules, calling.address))
        return false;

    *caller = *frame;
    caller->interrupted = false;
    frame_set(caller, REGISTER_PC, link);
    /* A gap in a file's rules is a linker's stub. Other code may be halfway through making its frame. */
    if (!code->rules)
        caller->known &= ~(UINT64_C(1) << REGISTER_SP);
    return true;
}

static bool holds_return_address(struct walk *walk, uint64_t address)
{
    uint64_t value;
    return stack_read(&walk->stack, address, &value) &&
           find_code(walk, without_signature(value) - 1, &(struct code){ 0 });
}

/* If the record is an outer function's, this one's return address lies below it, or is still in a register.
 */
static bool may_skip_caller(struct walk *walk, const struct code *code, const struct frame *frame,
                            const struct frame_record *record)
{
    uint64_t fp = frame->registers[REGISTER_FP], top;
    if (code->keeps_frame_pointers) {
        bool has_pushed = stack_read(&walk->stack, walk->floor, &top) && top == fp;
        return !HAS_LINK_REGISTER && frame->interrupted && walk->floor < fp &&
               holds_return_address(walk, walk->floor + has_pushed * sizeof(fp));
    }
    if (HAS_LINK_REGISTER && frame->interrupted &&
        without_signature(frame->registers[REGISTER_RETURN]) != record->return_address)
        return true;
    for (uint64_t address = walk->floor; address < fp; address += sizeof(fp))
        if (holds_return_address(walk, address))
            return true;
    return false;
}

static enum step step_by_frame_pointer(struct walk *walk, const struct code *code, const struct frame *frame,
                                       struct frame *caller)
{
    struct frame_record record;
    uint64_t fp;

    if (!frame_get(frame, REGISTER_FP, &fp))
        return STEP_FAILED;
    /* Any register may hold a zero: it ends a chain only if it was read from one. In a compiled file one
     * record is no chain, since a function that uses alloca has one even without frame pointers. */
    if (fp == 0)
        return walk->links > (code->rules ? 1U : 0U) && !code->is_unread ? STEP_OUTERMOST : STEP_FAILED;
    if (!read_record(walk, fp, &record))
        return STEP_FAILED;

    walk->may_have_skipped = may_skip_caller(walk, code, frame, &record);
    frame_set(caller, REGISTER_FP, record.fp);
    frame_set(caller, REGISTER_PC, record.return_address);
    walk->floor = fp + sizeof(record);
    /* On arm64 the record may lie anywhere in its frame. */
    if (!HAS_LINK_REGISTER)
        frame_set(caller, REGISTER_SP, walk->floor);
    walk->links++;
    return STEP_TAKEN;
}

/* Callers lie ever higher, which rules out loops. Only an interrupted function can be without a frame. */
static bool rise(struct walk *walk, const struct frame *frame, const struct frame *caller)
{
    uint64_t sp = caller->registers[REGISTER_SP];
    bool left_signal_stack = caller->interrupted && sp < walk->stack.start;

    if (sp < walk->floor + !frame->interrupted && !left_signal_stack)
        return false;
    if (left_signal_stack)
        walk->stack.size = 0;
    walk->floor = sp;
    walk->links = 0;
    return true;
}

static const struct resume_point *next_resume_point(const struct walk *walk, const struct code *code)
{
    for (size_t i = 0; code->is_interpreter && i < code->resume_count; i++)
        if (code->resume_points[i].sp > walk->floor)
            return &code->resume_points[i];
    return NULL;
}

static enum step take_step(struct walk *walk, const struct code *code, const struct frame *frame,
                           struct frame *caller)
{
    enum step step = STEP_NO_RULE;

    walk->may_have_skipped = false;
    caller->known = 0;
    caller->interrupted = false;
    if (code->rules)
        step = frame_rules_step(code->rules, code->address, &walk->stack, frame, caller);
    const struct resume_point *point = step == STEP_NO_RULE ? next_resume_point(walk, code) : NULL;
    if (point) {
        frame_set(caller, REGISTER_PC, without_signature(point->pc));
        frame_set(caller, REGISTER_SP, point->sp);
        frame_set(caller, REGISTER_FP, point->fp);
        step = point->pc ? STEP_TAKEN : STEP_FAILED;
    } else if (step == STEP_NO_RULE) {
        if (code->is_entry)
            return STEP_OUTERMOST;
        if (!signal_frame_step(&walk->stack, frame, caller))
            return step_by_link_register(walk, code, frame, caller)
                       ? STEP_TAKEN
                       : step_by_frame_pointer(walk, code, frame, caller);
        step = STEP_TAKEN;
    }
    return step == STEP_TAKEN && !rise(walk, frame, caller) ? STEP_FAILED : step;
}

/* The kernel's walk began at `fp`. It is of use only if it came to the same record as the rules did. */
static bool skip_to_record(const struct stack_copy *stack, uint64_t fp, const struct frame *frame,
                           struct pointer_chain *chain)
{
    uint64_t record;
    if (!frame_get(frame, REGISTER_FP, &record))
        return false;
    for (; chain->count > 0 && fp != record; chain->addresses++, chain->count--)
        if (!stack_read(stack, fp, &fp))
            return false;
    return chain->count > 0;
}

/* A goroutine's stack is not in the copy of the system stack. */
static enum step follow_chain(struct walk *walk, struct pointer_chain chain, struct unwound *ret)
{
    for (size_t i = 0; i < chain.count && ret->depth < UNWIND_DEPTH_MAX; i++) {
        uint64_t address = without_signature(chain.addresses[i]) - 1;
        struct code code;
        if (!find_code(walk, address, &code))
            break;
        int32_t size = frame_rules_go_size(code.rules, code.address);
        ret->may_lack_caller[ret->depth] = size == 0 || size == GO_FRAME_BARE_SWITCH;
        ret->floors[ret->depth] = walk->floor;
        ret->is_interpreter[ret->depth] = false;
        ret->addresses[ret->depth++] = address;
        if (size == GO_FRAME_OUTERMOST)
            return STEP_OUTERMOST;
        if (size == GO_FRAME_UNKNOWN || size == GO_FRAME_DEAD_END)
            break;
    }
    return STEP_FAILED;
}

enum unwind_end unwind(const uint64_t registers[USER_REGISTERS], const void *stack, size_t stack_size,
                       struct pointer_chain chain, code_finder *find, void *userdata, struct unwound *ret)
{
    struct frame frames[2] = { { .interrupted = true } };
    for (unsigned number = 0; number < FRAME_REGISTERS; number++)
        frame_set(&frames[0], number, registers[position_in_sample(number)]);

    uint64_t sp = frames[0].registers[REGISTER_SP];
    struct walk walk = {
        .stack = { sp, stack, stack_size, &ret->overran }, .find = find, .userdata = userdata, .floor = sp
    };
    enum step step = STEP_TAKEN;
    const struct frame *last = NULL;
    struct code code = { 0 };
    bool is_in_c = false;

    ret->addresses[0] = registers[USER_REGISTER_IP];
    ret->floors[0] = sp;
    ret->may_lack_caller[0] = ret->is_interpreter[0] = ret->ends_in_cgo = false;
    for (ret->depth = 0; step == STEP_TAKEN && !walk.pending && ret->depth < UNWIND_DEPTH_MAX; ret->depth++) {
        struct frame *frame = &frames[ret->depth % 2], *caller = &frames[(ret->depth + 1) % 2];
        uint64_t pc = frame->registers[REGISTER_PC], address = pc - !frame->interrupted;

        ret->overran = false;
        last = frame;
        if (!find_code(&walk, address, &code))
            break;
        is_in_c |= !code.keeps_frame_pointers;
        ret->floors[ret->depth] = walk.floor;
        ret->is_interpreter[ret->depth] = code.is_interpreter;
        step = take_step(&walk, &code, frame, caller);
        /* A handler returns to the first instruction of a trampoline that never called it. */
        ret->addresses[ret->depth] = step == STEP_TAKEN && caller->interrupted ? pc : address;
        ret->may_lack_caller[ret->depth] = walk.may_have_skipped;
    }

    int32_t size = step == STEP_FAILED ? frame_rules_go_size(code.rules, code.address) : GO_FRAME_UNKNOWN;
    if (size == GO_FRAME_SWITCH || size == GO_FRAME_BARE_SWITCH) {
        if (skip_to_record(&walk.stack, registers[position_in_sample(REGISTER_FP)], last, &chain)) {
            ret->may_lack_caller[ret->depth - 1] = size == GO_FRAME_BARE_SWITCH || last->interrupted;
            step = follow_chain(&walk, chain, ret);
        } else {
            ret->ends_in_cgo = is_in_c;
        }
        ret->overran = false; /* no larger copy would hold another stack */
    }
    ret->depth = MAX(ret->depth, 1);
    if (walk.pending)
        return UNWIND_PENDING;
    return step == STEP_OUTERMOST ? UNWIND_WHOLE : UNWIND_CUT;
}
