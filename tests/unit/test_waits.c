#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/model/waits.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void blame(struct waits *waits, int number, uint64_t time)
{
    AUTO_FREE char *id = must_format("%d", number);
    AUTO(container) *container = container_new(0, id, id, "image");
    waits_blame(waits, container, time);
}

static uint64_t time_of(const struct waits *waits, const char *id)
{
    for (size_t i = 0; i < waits->neighbour_count; i++)
        if (text_equal(waits->neighbours[i].container->id, id))
            return waits->neighbours[i].time;
    return 0;
}

/* Each of twelve is a little in the way, and a minute passes. */
static void pass_minute(struct waits *waits)
{
    for (int i = 1; i <= 12; i++)
        blame(waits, i, 10 * MILLISECOND);
    for (size_t i = 0; i < waits->neighbour_count; i++)
        waits->neighbours[i].last_seen -= MINUTE;
}

static void a_long_run_names_a_new_neighbour_and_keeps_its_worst(UNUSED void **state)
{
    struct waits waits = { 0 };
    for (int i = 0; i < NEIGHBOURS_MAX; i++)
        blame(&waits, i, (i == 0 ? 1000 : 100) * SECOND);
    for (int i = 0; i < 60; i++)
        pass_minute(&waits);

    struct waits before = waits_copy(&waits);
    for (int i = 0; i < 3; i++) {
        blame(&waits, 99, SECOND);
        pass_minute(&waits);
    }
    assert_int_equal(time_of(&waits, "0"), 1000 * SECOND);
    waits_subtract(&waits, &before);
    assert_int_equal(time_of(&waits, "99"), 3 * SECOND);
    assert_int_equal(time_of(&waits, "0"), 0);
    waits_release(&waits);
    waits_release(&before);
}

static void one_that_lost_its_place_has_all_of_its_time_since(UNUSED void **state)
{
    struct waits waits = { 0 };
    blame(&waits, 99, SECOND);
    struct waits before = waits_copy(&waits);
    for (int i = 0; i < NEIGHBOURS_MAX; i++)
        blame(&waits, i, 10 * SECOND);
    blame(&waits, 99, 3 * SECOND);
    waits_subtract(&waits, &before);
    assert_int_equal(time_of(&waits, "99"), 3 * SECOND);
    waits_release(&waits);
    waits_release(&before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_run_names_a_new_neighbour_and_keeps_its_worst),
        cmocka_unit_test(one_that_lost_its_place_has_all_of_its_time_since),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
