#include "lib/base/text.h"
#include "runs.h"
#include "storage/state_input.h"
#include "storage/state_output.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void assert_series(const struct measure_spec *spec, const struct measure_series *series,
                          const char *start)
{
    if (!series->name)
        return;
    assert_non_null(series->help);
    assert_non_null(text_after(series->name, start));
    assert_int_equal(text_equal(strrchr(series->name, '_'), "_total"), spec->combination == COMBINE_SUM);
}

static void each_row_is_whole_and_has_names_of_its_own(UNUSED void **state)
{
    for (enum measure i = 0; i < MEASURE_COUNT; i++) {
        const struct measure_spec *spec = &measure_specs[i];
        assert_non_null(spec->name);
        assert_int_equal(!spec->top_title, !spec->top_key);
        assert_series(spec, &spec->container_series, "ociperf_");
        assert_series(spec, &spec->image_series, "ociperf_image_");
        for (enum measure other = 0; other < i; other++) {
            assert_string_not_equal(spec->name, measure_specs[other].name);
            assert_string_not_equal(state_measure_key(i), state_measure_key(other));
        }
    }
    for (enum unknown_reason reason = 0; reason < UNKNOWN_REASON_COUNT; reason++)
        assert_non_null(unknown_reason_texts[reason]);
}

static void runs_combine_as_the_row_says_and_unknown_ones_add_nothing(UNUSED void **state)
{
    static const uint64_t expected[] = { [COMBINE_SUM] = 15, [COMBINE_MAXIMUM] = 7, [COMBINE_LATEST] = 3 };
    const struct measure_value runs[] = {
        { 0 }, measure_known(5), measure_known(7), measure_known(3), { 0 }
    };

    for (enum measure i = 0; i < MEASURE_COUNT; i++) {
        struct measure_value totals[MEASURE_COUNT] = { 0 }, later[MEASURE_COUNT] = { 0 };
        for (size_t run = 0; run < ARRAY_SIZE(runs); run++) {
            later[i] = runs[run];
            measures_combine(totals, later);
            assert_int_equal(totals[i].is_known, run > 0);
        }
        assert_int_equal(totals[i].value, expected[measure_specs[i].combination]);
    }
}

static void assert_survives_the_state(enum measure measure, struct measure_value value)
{
    AUTO(run) *run = make_run("a", "one", "image", 0, 1);
    run->container->cgroup_path = must_strdup("/a");
    run->serial = 1;
    run->counts.measures[measure] = value;

    AUTO_BUFFER struct buffer header = { 0 }, file = { 0 };
    struct state_lines lines = { .last_serial = 1 };
    state_add_run(&lines, &(struct saved_run){ .run = run });
    state_put_header(&lines, "boot", &(struct health){ 0 }, &header);
    state_put(&header, &lines, &file, NULL);
    state_lines_release(&lines);

    AUTO_SAVED_STATE struct saved_state saved;
    struct error error;
    assert_int_equal(saved_state_parse(file.data, file.length, &saved, &error), 0);
    const struct measure_value *again = &saved.runs[0].run->counts.measures[measure];
    assert_int_equal(again->is_known, value.is_known);
    assert_int_equal(again->value, value.value);
    assert_int_equal(again->reason, value.reason);
}

static void the_state_tells_zero_from_unknown_and_keeps_the_reason(UNUSED void **state)
{
    for (enum measure i = 0; i < MEASURE_COUNT; i++) {
        assert_survives_the_state(i, measure_known(0));
        assert_survives_the_state(i, measure_known(UINT64_MAX));
        for (enum unknown_reason reason = 0; reason < UNKNOWN_REASON_COUNT; reason++)
            assert_survives_the_state(i, measure_unknown(reason));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_is_whole_and_has_names_of_its_own),
        cmocka_unit_test(runs_combine_as_the_row_says_and_unknown_ones_add_nothing),
        cmocka_unit_test(the_state_tells_zero_from_unknown_and_keeps_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
