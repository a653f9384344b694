/* Plans for PMUs of any size, and counter sets on a made-up kernel with two kinds of core. */
#include "counters/counter_set.h"
#include "events/event_list.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/syscall.h>

#include <cmocka.h>

static bool fits_in(UNUSED const struct event_list *events, event_set members, void *counters)
{
    return event_set_size(members) <= *(size_t *)counters;
}

static void assert_plan(const char *text, size_t counters, struct group_plan expected)
{
    AUTO_EVENT_LIST struct event_list list = { 0 };
    struct warnings warnings = { 0 };
    event_list_parse(text, &list, &warnings);
    assert_int_equal(warnings.count, 0);

    struct group_plan plan = group_plan_make(&list, fits_in, &counters);
    assert_int_equal(plan.unschedulable, expected.unschedulable);
    assert_int_equal(plan.count, expected.count);
    assert_memory_equal(plan.groups, expected.groups, sizeof plan.groups);
}

static void a_ratio_shares_a_group_if_its_modifiers_agree(UNUSED void **state)
{
    assert_plan("cycles:u,instructions,branches,cycles,instructions:u,cycles:k", 4,
                (struct group_plan){ 5, { 0, 0x11, 0x0a, 0x04, 0x20 }, 0 });
    assert_plan("cycles,{instructions,branches}", 4, (struct group_plan){ 3, { 0, 0x1, 0x6 }, 0 });
}

static void a_ratio_that_does_not_fit_is_split(UNUSED void **state)
{
    assert_plan("cycles,instructions", 1, (struct group_plan){ 3, { 0, 0x1, 0x2 }, 0 });
}

static void braces_that_do_not_fit_cost_their_events_alone(UNUSED void **state)
{
    assert_plan("{cycles,instructions,branches},{cache-misses,faults,branch-misses}", 2,
                (struct group_plan){ 2, { 0, 0x38 }, 0x7 });
}

enum {
    BIG = 8, /* the types of the two PMUs */
    LITTLE = 10,
    OPENED_MAX = 64
};

/* Each event is a pipe, through which the test gives what a read is to find. */
static struct opened {
    int cpu;
    uint32_t type;
    uint64_t config;
    int fd;
} opened[OPENED_MAX];
static size_t opened_count;
static bool refuses_hardware;

/* Takes the place of the C library's, through which perf_event_open is called. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
long syscall(long number, ...)
{
    va_list arguments;
    va_start(arguments, number);
    const struct perf_event_attr *attr = va_arg(arguments, const struct perf_event_attr *);
    (void)va_arg(arguments, int);
    int cpu = va_arg(arguments, int);
    va_end(arguments);

    errno = EBUSY;
    if (refuses_hardware && attr->type != PERF_TYPE_SOFTWARE)
        return -1;

    int fds[2];
    errno = ENOSYS;
    if (number != SYS_perf_event_open || opened_count == OPENED_MAX || pipe2(fds, O_NONBLOCK) < 0)
        return -1;
    opened[opened_count++] = (struct opened){ cpu, attr->type, attr->config, fds[1] };
    return fds[0];
}

static void give(int cpu, uint32_t type, uint64_t config, uint64_t enabled, uint64_t running, uint64_t value)
{
    const uint64_t reading[] = { 1, enabled, running, value };
    for (size_t i = opened_count; i-- > 0;) {
        if (opened[i].cpu == cpu && opened[i].type == type && opened[i].config == config) {
            assert_int_equal(write(opened[i].fd, reading, sizeof reading), sizeof reading);
            return;
        }
    }
    fail_msg("no event of type %u on CPU %d", type, cpu);
}

static void give_time(int cpu, uint64_t time)
{
    give(cpu, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, time, time, 0);
}

/* CPU 0 is big, and 5 and 7 are little. Both kinds have the first event, and only the big one the second. */
static struct rig {
    struct online_cpu cpus[3];
    struct machine machine;
    cpu_set_t big, little;
    struct counts counts;
    struct counter_set *set;
} rig;

static int set_up(UNUSED void **state)
{
    rig = (struct rig){
        .cpus = { { .number = 0, .since = 1 }, { .number = 5, .since = 1 }, { .number = 7, .since = 2 } }
    };
    rig.machine.cpus = (struct online_cpus){ .cpus = rig.cpus, .count = 2, .changed = 1 };
    CPU_SET(0, &rig.big);
    CPU_SET(5, &rig.little);
    CPU_SET(7, &rig.little);

    AUTO_EVENT_LIST struct event_list list = { .count = 2,
                                               .events = { event_new("both"), event_new("big") } };
    event_add_encoding(list.events[0], (struct encoding){ BIG, { 1 }, &rig.big });
    event_add_encoding(list.events[0], (struct encoding){ LITTLE, { 2 }, &rig.little });
    event_add_encoding(list.events[1], (struct encoding){ BIG, { 3 }, &rig.big });
    list.events[0]->needs_counter = list.events[1]->needs_counter = true;
    counts_init(&rig.counts, &list);

    struct group_plan plan = group_plan_make(&list, fits_in, &(size_t){ 4 });
    return counter_set_open(&rig.machine, -1, NULL, &plan, &rig.counts, &rig.set, &(struct error){ 0 });
}

static int tear_down(UNUSED void **state)
{
    refuses_hardware = false;
    counter_set_free(rig.set);
    counts_release(&rig.counts);
    while (opened_count > 0)
        close(opened[--opened_count].fd);
    return 0;
}

static void run_on_both_kinds(uint64_t little_running)
{
    give_time(0, 100);
    give(0, BIG, 1, 100, 100, 4000);
    give(0, BIG, 3, 100, 100, 70);
    give_time(5, 300);
    give(5, LITTLE, 2, 300, little_running, 600);
    counter_set_read(rig.set);
}

static void kinds_of_core_are_summed_and_not_multiplexed(UNUSED void **state)
{
    assert_int_equal(counter_set_descriptors(rig.set), 5);
    run_on_both_kinds(300);
    assert_int_equal(counter_set_time(rig.set), 400);
    assert_false(counter_set_has_gap(rig.set));
    assert_int_equal(rig.counts.items[0].value, 4600);
    assert_int_equal(rig.counts.items[1].value, 70);
    assert_false(counts_are_multiplexed(&rig.counts));
}

static void each_kind_of_core_is_scaled_by_itself(UNUSED void **state)
{
    run_on_both_kinds(100);
    assert_int_equal(rig.counts.items[0].value, 4000 + 3 * 600);
    assert_int_equal(rig.counts.items[1].value, 70);
    assert_true(counts_are_multiplexed(&rig.counts));
}

static void an_added_cpu_waits_for_its_descriptors(UNUSED void **state)
{
    struct error error;
    rig.machine.cpus.count = 3;
    rig.machine.cpus.changed = 2;
    assert_int_equal(counter_set_follow_cpus(rig.set, -1, 6, &error), -EMFILE);
    assert_int_equal(counter_set_descriptors(rig.set), 5);
    assert_int_equal(counter_set_follow_cpus(rig.set, -1, 8, &error), 0);
    assert_int_equal(counter_set_descriptors(rig.set), 7);

    give_time(7, 10);
    give(7, LITTLE, 2, 10, 10, 1);
    run_on_both_kinds(300);
    assert_int_equal(rig.counts.items[0].value, 4601);
}

static void an_event_that_an_added_cpu_refuses_keeps_its_value(UNUSED void **state)
{
    struct error error;
    run_on_both_kinds(300);
    rig.machine.cpus.count = 3;
    rig.machine.cpus.changed = 2;
    refuses_hardware = true;
    int r = counter_set_follow_cpus(rig.set, -1, SIZE_MAX, &error);

    assert_null(count_unknown_reason(&rig.counts.items[0]));
    assert_int_equal(rig.counts.items[0].value, 4600);
    assert_true(r < 0);
    assert_string_equal(error.text,
                        "both does not open there: the kernel refused it: Device or resource busy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ratio_shares_a_group_if_its_modifiers_agree),
        cmocka_unit_test(a_ratio_that_does_not_fit_is_split),
        cmocka_unit_test(braces_that_do_not_fit_cost_their_events_alone),
        cmocka_unit_test_setup_teardown(kinds_of_core_are_summed_and_not_multiplexed, set_up, tear_down),
        cmocka_unit_test_setup_teardown(each_kind_of_core_is_scaled_by_itself, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_added_cpu_waits_for_its_descriptors, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_event_that_an_added_cpu_refuses_keeps_its_value, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
