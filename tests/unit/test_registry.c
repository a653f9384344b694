#include "lib/base/clock.h"
#include "random.h"
#include "runs.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

DEFINE_AUTO(registry, registry_free)
DEFINE_AUTO(snapshot, snapshot_free)

/* What the collector does once an interval. */
static struct snapshot *next_snapshot(struct registry *registry)
{
    registry_expire(registry);
    return registry_snapshot(registry, &(struct health){ 0 });
}

static uint64_t faults_of(const struct totals *totals)
{
    assert_int_equal(totals->count, 1);
    return totals->items[0].value;
}

static void an_ended_run_lingers(UNUSED void **state)
{
    AUTO(registry) *registry = registry_new(DAY, DAY);
    add_ended(registry, make_run("a", "web", "nginx", 0, 5));
    snapshot_free(next_snapshot(registry));

    AUTO(snapshot) *snapshot = next_snapshot(registry);
    assert_int_equal(snapshot->series_count, 1);
    assert_true(snapshot->series[0].latest.ended > 0);
    assert_int_equal(snapshot->health.runs[RUN_ENDED], 1);
}

static void final_numbers_are_exported_once_even_without_linger(UNUSED void **state)
{
    AUTO(registry) *registry = registry_new(0, 0);
    struct run *run = add_running(registry, make_run("a", "web", "nginx", 0, 5));
    snapshot_free(next_snapshot(registry));
    run->counts.items[0].value = 9;
    registry_end(registry, run);

    AUTO(snapshot) *last = next_snapshot(registry);
    AUTO(snapshot) *after = next_snapshot(registry);
    assert_int_equal(last->series_count, 1);
    assert_int_equal(last->image_count, 1);
    assert_int_equal(faults_of(&last->series[0].totals), 9);
    assert_int_equal(faults_of(&last->images[0].totals), 9);
    assert_int_equal(after->series_count + after->image_count, 0);
    assert_null(registry_next(registry, NULL));
}

static void a_restart_keeps_its_series_after_the_first_run_expires(UNUSED void **state)
{
    AUTO(registry) *registry = registry_new(0, DAY);
    uint64_t first = add_ended(registry, make_run("a", "web", "nginx", 0, 5))->serial;
    add_running(registry, make_run("a", "web", "nginx", 0, 2));
    snapshot_free(next_snapshot(registry));

    AUTO(snapshot) *snapshot = next_snapshot(registry);
    assert_null(registry_find_serial(registry, first));
    assert_int_equal(snapshot->series_count, 1);
    assert_int_equal(faults_of(&snapshot->series[0].totals), 7);
    assert_int_equal(snapshot->series[0].latest.ended, 0);
}

static void any_other_id_name_image_or_owner_is_another_series(UNUSED void **state)
{
    AUTO(registry) *registry = registry_new(DAY, DAY);
    add_running(registry, make_run("a", "web", "nginx", 0, 1));
    add_running(registry, make_run("b", "web", "nginx", 0, 2));
    add_running(registry, make_run("a", "db", "nginx", 0, 4));
    add_running(registry, make_run("aw", "eb", "nginx", 0, 8));
    add_running(registry, make_run("a", "web", "redis", 0, 16));
    add_running(registry, make_run("a", "web", "nginx", 1000, 32));

    AUTO(snapshot) *snapshot = next_snapshot(registry);
    assert_int_equal(snapshot->series_count, 6);
    assert_int_equal(snapshot->image_count, 3);
    assert_int_equal(faults_of(&snapshot->images[0].totals), 15);
}

static void what_is_unknown_or_refused_has_no_total(UNUSED void **state)
{
    AUTO(registry) *registry = registry_new(DAY, DAY);
    struct run *refused = make_run("a", "web", "nginx", 0, 5);
    refused->state = RUN_REFUSED;
    registry_add(registry, refused);
    count_set_error(&add_running(registry, make_run("b", "db", "redis", 0, 5))->counts.items[0], "no PMU");

    AUTO(snapshot) *snapshot = next_snapshot(registry);
    assert_int_equal(snapshot->health.runs[RUN_REFUSED], 1);
    assert_int_equal(snapshot->series_count, 1);
    assert_int_equal(snapshot->image_count, 1);
    assert_int_equal(snapshot->series[0].totals.count + snapshot->images[0].totals.count, 0);
}

static void an_image_totals_all_its_runs_whenever_they_end(UNUSED void **state)
{
    static const char *const ids[] = { "a", "b", "c" };
    AUTO(registry) *registry = registry_new(0, DAY);
    struct random random = { 10 };
    struct run *running[8] = { 0 };
    uint64_t runs = 0, faults = 0;

    for (int round = 0; round < 3000; round++) {
        struct run **run = &RANDOM_PICK(&random, running);
        uint64_t change = random_between(&random, 0, 1000);
        if (!*run) {
            *run = add_running(registry, make_run(RANDOM_PICK(&random, ids), "web", "nginx", 0, 0));
            runs++;
        }
        (*run)->counts.items[0].value += change;
        (*run)->counts.measures[MEASURE_CPU_TIME].value += change;
        faults += change;
        if (change % 3 == 0)
            registry_end(registry, MOVE(*run));

        AUTO(snapshot) *snapshot = next_snapshot(registry);
        assert_int_equal(snapshot->image_count, 1);
        assert_int_equal(snapshot->images[0].runs, runs);
        assert_int_equal(faults_of(&snapshot->images[0].totals), faults);
        assert_int_equal(snapshot->images[0].totals.measures[MEASURE_CPU_TIME].value, faults);
    }
}

static void past_the_limits_the_oldest_go_but_none_that_runs(UNUSED void **state)
{
    AUTO(registry) *registry = registry_new(DAY, DAY);
    add_running(registry, make_run("old", "old", "old", 0, 1));
    for (int i = 0; i < LINGERING_RUNS_MAX + 5; i++) {
        AUTO_FREE char *id = must_format("%d", i);
        add_ended(registry, make_run(id, id, id, 0, 1));
    }

    AUTO(snapshot) *snapshot = next_snapshot(registry);
    assert_int_equal(snapshot->series_count, 1 + LINGERING_RUNS_MAX);
    assert_int_equal(snapshot->image_count, 1 + IDLE_IMAGES_MAX);
    assert_string_equal(snapshot->series[0].latest.container->id, "old");
    assert_string_equal(snapshot->series[1].latest.container->id, "5");
    assert_string_equal(snapshot->images[0].latest.container->image, "old");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_ended_run_lingers),
        cmocka_unit_test(final_numbers_are_exported_once_even_without_linger),
        cmocka_unit_test(a_restart_keeps_its_series_after_the_first_run_expires),
        cmocka_unit_test(any_other_id_name_image_or_owner_is_another_series),
        cmocka_unit_test(what_is_unknown_or_refused_has_no_total),
        cmocka_unit_test(an_image_totals_all_its_runs_whenever_they_end),
        cmocka_unit_test(past_the_limits_the_oldest_go_but_none_that_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
