#include "lib/base/memory.h"
#include "own_code.h"
#include "random.h"
#include "tracee.h"
#include "worker/unwinding/frame_expression.h"

#include <alloca.h>
#include <dwarf.h>
#include <gelf.h>
#include <inttypes.h>
#include <libgen.h>
#include <time.h>

#define FUNCTION static __attribute__((noinline)) void

/* Both take two functions, and call the first with the second as its argument. */
#if defined(__x86_64__)
/* push %rbp; mov %rsp,%rbp or xor %ebp,%ebp; xchg %rdi,%rsi; call *%rsi; pop %rbp; ret */
static const uint8_t linked_code[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0x87, 0xfe, 0xff, 0xd6, 0x5d, 0xc3 };
static const uint8_t first_code[] = { 0x55, 0x31, 0xed, 0x48, 0x87, 0xfe, 0xff, 0xd6, 0x5d, 0xc3 };
#else
/* paciasp; stp fp, lr, [sp, -32]!; mov fp, sp or 0; mov x2, x0; mov x0, x1; blr x2; ldp; autiasp; ret */
#define CODE(set_fp)                                                                                         \
    {                                                                                                        \
        0xd503233f, 0xa9be7bfd, set_fp, 0xaa0003e2, 0xaa0103e0, 0xd63f0040, 0xa8c27bfd, 0xd50323bf,          \
            0xd65f03c0                                                                                       \
    }
static const uint32_t linked_code[] = CODE(0x910003fd), first_code[] = CODE(0xd280001d);
#endif

static void (*linked_frame)(void *function, void *argument), (*first_frame)(void *function, void *argument);
static volatile int work = 1;
static struct tracee tracee;
static struct unwound unwound, outer;

FUNCTION leaf(void)
{
    work += 1;
}

static int compare(const void *left, const void *right)
{
    leaf();
    return *(const int *)left - *(const int *)right;
}

/* Through the PLT into the C library, and back. */
FUNCTION sorts(void)
{
    int numbers[] = { 3, 1, 2 };
    qsort(numbers, ARRAY_SIZE(numbers), sizeof(*numbers), compare);
    work = numbers[0];
}

/* On x86-64, such a frame's rules are expressions. */
FUNCTION realigns(void)
{
    _Alignas(64) volatile char aligned[64];
    volatile char *sized = alloca(work % 64 + 1);
    aligned[0] = sized[0] = 1;
    sorts();
    work = aligned[0] + sized[0];
}

FUNCTION asks_the_vdso(void)
{
    struct timespec resolution;
    work += clock_getres(CLOCK_MONOTONIC, &resolution);
}

FUNCTION enters_generated_code(void)
{
    linked_frame((void *)linked_frame, (void *)sorts);
    work += 1;
}

FUNCTION starts_a_chain(void)
{
    first_frame((void *)linked_frame, (void *)leaf);
    work += 1;
}

FUNCTION recurse(int levels)
{
    if (levels > 0)
        recurse(levels - 1);
    leaf();
    work += 1;
}

FUNCTION goes_too_deep(void)
{
    recurse(UNWIND_DEPTH_MAX);
    work += 1;
}

static void handler(UNUSED int number)
{
    leaf();
    work += 1;
}

static enum unwind_end unwind_copy(size_t size)
{
    /* Of just that size, so that a sanitizer sees a read beyond it. */
    AUTO_FREE void *copy = size ? must_copy(tracee.stack, size) : NULL;
    return unwind(tracee.registers, copy, size, (struct pointer_chain){ 0 }, own_code_find, NULL, &unwound);
}

static void start(void (*function)(void))
{
    tracee_start(&tracee, function);
    assert_int_equal(unwind_copy(tracee.stack_size), UNWIND_WHOLE);
    assert_in_range(unwound.addresses[unwound.depth - 1] - getauxval(AT_ENTRY), 1, 64);
    outer = unwound;
}

/* Beyond the calls that were followed come those that led to the traced function. */
static uint64_t true_address(size_t level)
{
    if (level == 0)
        return tracee.pc;
    return level <= tracee.depth ? tracee.calls[tracee.depth - level].shown_as
                                 : outer.addresses[level - tracee.depth + 1];
}

static size_t true_depth(void)
{
    return tracee.depth + outer.depth - 1;
}

static void assert_true_frames(void)
{
    assert_in_range(unwound.depth, 1, true_depth());
    for (size_t level = 0; level < unwound.depth; level++)
        assert_int_equal(unwound.addresses[level], true_address(level));
}

static void assert_no_invented_frame(void)
{
    for (size_t i = 0, level = 0; i < unwound.depth; i++, level++) {
        while (level < true_depth() && true_address(level) != unwound.addresses[i])
            level++;
        assert_true(level < true_depth());
    }
}

/* Gives how many of the instructions lay in the same code as `address`. */
static size_t check_each_instruction(uint64_t address)
{
    size_t count = 0;
    do {
        const struct own_code *code = own_code_at(tracee.pc);
        enum unwind_end end = unwind_copy(tracee.stack_size);

        count += code == own_code_at(address);
        if (code->elf) {
            if (end != UNWIND_WHOLE)
                fail_msg("cut at %#" PRIx64 " of object %td", tracee.pc - code->bias, code - own_code);
            assert_true_frames();
            assert_int_equal(unwound.depth, true_depth());
            assert_int_equal(end, UNWIND_WHOLE);
        } else {
            /* Generated code hides its caller while its frame is half made. */
            assert_no_invented_frame();
            assert_int_equal(end == UNWIND_WHOLE,
                             unwound.addresses[unwound.depth - 1] == true_address(true_depth() - 1));
        }
    } while (tracee_step(&tracee));
    return count;
}

static void every_instruction_of_compiled_code_has_its_true_stack(UNUSED void **state)
{
#ifdef __SANITIZE_ADDRESS__
    fputs("under a sanitizer qsort leads into its runtime, where the two stacks disagree\n", stderr);
    skip();
#endif
    start(realigns);
    assert_true(check_each_instruction((uintptr_t)realigns) > 40);
}

static void stacks_pass_through_the_vdso(UNUSED void **state)
{
    start(asks_the_vdso);
    assert_true(check_each_instruction(getauxval(AT_SYSINFO_EHDR)) > 0);
}

static void stacks_pass_through_generated_code(UNUSED void **state)
{
    start(enters_generated_code);
    assert_true(check_each_instruction((uintptr_t)linked_frame) >= 12);
}

static void stacks_pass_through_signal_frames(UNUSED void **state)
{
    start(sorts);
    tracee_run_to(&tracee, leaf);
    tracee_signal(&tracee, SIGUSR1);
    assert_true(check_each_instruction((uintptr_t)handler) > 10);
}

static void a_handler_on_its_own_stack_is_cut_after_the_interrupted_function(UNUSED void **state)
{
    start(sorts);
    tracee_run_to(&tracee, leaf);
    tracee_signal(&tracee, SIGUSR2);
    assert_int_equal(unwind_copy(tracee.stack_size), UNWIND_CUT);
    assert_true_frames();
    assert_true(unwound.depth >= 3);
}

static void a_chain_of_frame_pointers_may_end_the_stack(UNUSED void **state)
{
    start(starts_a_chain);
    tracee_run_to(&tracee, leaf);
    assert_int_equal(unwind_copy(tracee.stack_size), UNWIND_WHOLE);
    assert_true_frames();
    assert_int_equal(unwound.depth, 3);

    struct own_code *first = own_code_at((uintptr_t)first_frame);
    first->is_unread = true;
    enum unwind_end end = unwind_copy(tracee.stack_size);
    first->is_unread = false;
    assert_int_equal(end, UNWIND_CUT);
}

static void a_zero_in_the_register_is_no_chain(UNUSED void **state)
{
    start(starts_a_chain);
    tracee_run_to(&tracee, (void (*)(void))linked_frame);
    assert_int_equal(tracee.registers[position_in_sample(REGISTER_FP)], 0);
    assert_int_equal(unwind_copy(tracee.stack_size), UNWIND_CUT);
}

static void a_short_copy_gives_the_inner_frames_and_says_so(UNUSED void **state)
{
    size_t size = 0;

    start(enters_generated_code);
    tracee_run_to(&tracee, leaf);
    for (; unwind_copy(size) == UNWIND_CUT; size++) {
        assert_true_frames();
        assert_true(size < tracee.stack_size);
    }
    assert_true(size > 100);
    assert_int_equal(unwound.depth, true_depth());
}

static void too_deep_a_stack_is_cut(UNUSED void **state)
{
    start(goes_too_deep);
    tracee_run_to(&tracee, leaf);
    assert_int_equal(unwind_copy(tracee.stack_size), UNWIND_CUT);
    assert_int_equal(unwound.depth, UNWIND_DEPTH_MAX);
    assert_true_frames();
}

static void a_file_that_is_not_here_yet_is_waited_for(UNUSED void **state)
{
    start(sorts);
    struct own_code *library = own_code_at(outer.addresses[outer.depth - 2]);
    library->pending = true;
    enum unwind_end end = unwind_copy(tracee.stack_size);
    library->pending = false;
    assert_int_equal(end, UNWIND_PENDING);
}

/* Zeros, noise, pointers into the stack itself and, if `code`, real return addresses. */
static void fill_with_garbage(struct random *random, bool code)
{
    tracee.stack_size = 8 * KIB;
    for (size_t at = 0; at < tracee.stack_size; at += sizeof(uint64_t)) {
        const uint64_t words[] = { 0, random->state, tracee.sp + 8 * random_between(random, 0, at / 8 + 8),
                                   code ? true_address(random_between(random, 0, tracee.depth)) + 1 : 1 };
        memcpy(tracee.stack + at, &RANDOM_PICK(random, words), sizeof(uint64_t));
    }
}

static void garbage_is_never_whole(UNUSED void **state)
{
    struct random random = { 5 };

    start(enters_generated_code);
    do {
        fill_with_garbage(&random, false);
        assert_int_equal(unwind_copy(tracee.stack_size), UNWIND_CUT);
        assert_in_range(unwound.depth, 1, 1 + HAS_LINK_REGISTER);

        /* This can look like a chain's end, but it leads nowhere else, and not in circles. */
        fill_with_garbage(&random, true);
        if (unwind_copy(tracee.stack_size) == UNWIND_WHOLE)
            assert_null(own_code_at(unwound.addresses[unwound.depth - 1])->elf);
        assert_in_range(unwound.depth, 1, UNWIND_DEPTH_MAX - 1);
    } while (tracee_step(&tracee));
}

static void a_frame_that_points_to_itself_is_left_at_once(UNUSED void **state)
{
    const uint64_t pc = (uintptr_t)linked_frame + 4, sp = 0x10000, record[] = { sp, pc };
    uint64_t registers[USER_REGISTERS] = { [USER_REGISTER_IP] = pc };

    registers[position_in_sample(REGISTER_SP)] = registers[position_in_sample(REGISTER_FP)] = sp;
    assert_int_equal(
        unwind(registers, record, sizeof(record), (struct pointer_chain){ 0 }, own_code_find, NULL, &unwound),
        UNWIND_CUT);
    assert_int_equal(unwound.depth, 2);
}

static void a_static_program_has_rules(UNUSED void **state)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *path = must_format("%s/../workloads/noop", dirname(self));
    struct frame frame = { 0 }, caller = { 0 };
    const struct stack_copy stack = { 0 };
    struct own_code code;
    GElf_Ehdr header;

    own_code_read(&code, path);
    assert_non_null(code.rules);
    assert_non_null(gelf_getehdr(code.elf, &header));
    assert_int_equal(frame_rules_step(code.rules, header.e_entry + 16, &stack, &frame, &caller),
                     STEP_OUTERMOST);
    assert_false(frame_rules_cover(code.rules, 0));
    own_code_release(&code);
}

static void malformed_expressions_have_no_value(UNUSED void **state)
{
    const struct frame frame = { 0 };
    const struct stack_copy stack = { 0 };
    const struct expression_input input = { &frame, &stack, NULL };
    const uint8_t atoms[] = { DW_OP_plus, DW_OP_over,  DW_OP_deref,          DW_OP_drop,
                              DW_OP_skip, DW_OP_breg7, DW_OP_call_frame_cfa, DW_OP_breg31 };
    Dwarf_Op operations[65];
    uint64_t value;

    for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
        operations[i] = (Dwarf_Op){ .atom = DW_OP_lit7 };
    assert_true(frame_expression_evaluate(operations, 64, &input, &value));
    assert_int_equal(value, 7);
    assert_false(frame_expression_evaluate(operations, 65, &input, &value));
    for (size_t i = 0; i < ARRAY_SIZE(atoms); i++) {
        operations[1].atom = atoms[i];
        assert_false(frame_expression_evaluate(operations, 2, &input, &value));
    }
}

static int set_up(UNUSED void **state)
{
    static char signal_stack[64 * KIB];
    const stack_t alternate = { .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) };

    own_code_load();
    linked_frame = own_code_generate(linked_code, sizeof(linked_code));
    first_frame = own_code_generate(first_code, sizeof(first_code));
    /* On arm64, glibc's rule for the last instruction of lazy binding is wrong: bind before the tests. */
    if (HAS_LINK_REGISTER)
        sorts();
    return sigaltstack(&alternate, NULL) ||
           sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL) ||
           sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK }, NULL);
}

static int tear_down(UNUSED void **state)
{
    tracee_stop(&tracee);
    while (own_code_count > 0)
        own_code_release(&own_code[--own_code_count]);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_of_compiled_code_has_its_true_stack),
        cmocka_unit_test(stacks_pass_through_the_vdso),
        cmocka_unit_test(stacks_pass_through_generated_code),
        cmocka_unit_test(stacks_pass_through_signal_frames),
        cmocka_unit_test(a_handler_on_its_own_stack_is_cut_after_the_interrupted_function),
        cmocka_unit_test(a_chain_of_frame_pointers_may_end_the_stack),
        cmocka_unit_test(a_zero_in_the_register_is_no_chain),
        cmocka_unit_test(a_short_copy_gives_the_inner_frames_and_says_so),
        cmocka_unit_test(too_deep_a_stack_is_cut),
        cmocka_unit_test(a_file_that_is_not_here_yet_is_waited_for),
        cmocka_unit_test(garbage_is_never_whole),
        cmocka_unit_test(a_frame_that_points_to_itself_is_left_at_once),
        cmocka_unit_test(a_static_program_has_rules),
        cmocka_unit_test(malformed_expressions_have_no_value),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
