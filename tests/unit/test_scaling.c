#include "counters/common/scaling.h"
#include "random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* One event on one CPU. */
struct counter {
    struct group_clock clock;
    struct count count;
};

static void pass_time(struct counter *counter, uint64_t enabled, uint64_t running, uint64_t change)
{
    struct group_clock *clock = &counter->clock;
    struct interval interval = group_clock_advance(clock, clock->enabled + enabled, clock->running + running);
    count_add_interval(&counter->count, change, &interval);
}

static void a_count_that_always_ran_is_exact(UNUSED void **state)
{
    struct random random = { 6 };
    struct counter counter = { 0 };
    uint64_t truth = 0;

    for (int round = 0; round < 10000; round++) {
        uint64_t time = random_between(&random, 0, 1000), change = random_between(&random, 0, 1ULL << 47);
        pass_time(&counter, time, time, change);
        truth += change;
        assert_int_equal(counter.count.value, truth);
    }
    assert_int_equal(counter.clock.carried, 0);
}

static void a_total_never_falls_nor_is_below_the_raw_count(UNUSED void **state)
{
    struct random random = { 7 };
    struct counter counter = { 0 };

    for (int round = 0; round < 10000; round++) {
        uint64_t before = counter.count.value;
        uint64_t enabled = random_between(&random, 0, 20), running = random_between(&random, 0, enabled);
        pass_time(&counter, enabled, running, random_between(&random, 0, 1ULL << (round % 40)));
        assert_true(counter.count.value >= before);
        assert_true(counter.count.value >= counter.count.raw);
    }
}

static void a_constant_rate_is_estimated_exactly(UNUSED void **state)
{
    struct random random = { 8 };
    for (int round = 0; round < 500; round++) {
        struct counter counter = { 0 };
        uint64_t rate = random_between(&random, 1, 50), time = 1;

        pass_time(&counter, 1, 1, rate);
        for (int i = 0; i < 50; i++) {
            uint64_t enabled = random_between(&random, 0, 5000000000);
            uint64_t running = random_between(&random, 0, 1) ? random_between(&random, 0, enabled) : 0;
            pass_time(&counter, enabled, running, running * rate);
            time += enabled;
        }
        count_add_carried(&counter.count, counter.clock.carried);
        assert_int_equal(counter.count.value, time * rate);
    }
}

static void time_without_a_counter_is_carried_to_the_next_interval(UNUSED void **state)
{
    struct counter counter = { 0 };
    pass_time(&counter, 100, 0, 0);
    pass_time(&counter, 200, 0, 0);
    assert_int_equal(counter.clock.carried, 300);
    assert_non_null(count_unknown_reason(&counter.count));

    pass_time(&counter, 100, 50, 7);
    assert_int_equal(counter.count.value, 56);
    assert_int_equal(counter.clock.carried, 0);
    assert_null(count_unknown_reason(&counter.count));
}

static void a_clock_that_steps_back_counts_no_time_twice(UNUSED void **state)
{
    struct group_clock clock = { 0 };
    group_clock_advance(&clock, 100, 100);
    assert_int_equal(group_clock_advance(&clock, 90, 90).enabled, 0);
    assert_int_equal(group_clock_advance(&clock, 110, 110).enabled, 10);
}

static void an_estimate_too_large_to_hold_does_not_wrap(UNUSED void **state)
{
    struct counter counter = { 0 };
    pass_time(&counter, 1ULL << 40, 1, 1ULL << 40);
    pass_time(&counter, 1, 1, 1);
    assert_int_equal(counter.count.value, UINT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_count_that_always_ran_is_exact),
        cmocka_unit_test(a_total_never_falls_nor_is_below_the_raw_count),
        cmocka_unit_test(a_constant_rate_is_estimated_exactly),
        cmocka_unit_test(time_without_a_counter_is_carried_to_the_next_interval),
        cmocka_unit_test(a_clock_that_steps_back_counts_no_time_twice),
        cmocka_unit_test(an_estimate_too_large_to_hold_does_not_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
