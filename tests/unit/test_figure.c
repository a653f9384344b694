#include "lib/terminal/figure.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void counts_have_separators(void **state)
{
    (void)state;
    assert_string_equal(figure_count(0).text, "0");
    assert_string_equal(figure_count(999).text, "999");
    assert_string_equal(figure_count(1000).text, "1,000");
    assert_string_equal(figure_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

static void only_zero_shows_as_zero(void **state)
{
    (void)state;
    assert_string_equal(figure_decimal(0, 2).text, "0.00");
    assert_string_equal(figure_decimal(0.004, 2).text, "<0.01");
    assert_string_equal(figure_decimal(1234.5678, 3).text, "1,234.568");
    assert_string_equal(figure_decimal(1e300, 2).text, "1.00e+300");
    assert_string_equal(figure_span(0.00001).text, "<0.1ms");
}

static void rounding_carries_into_the_next_unit(void **state)
{
    (void)state;
    assert_string_equal(figure_scaled(999.999).text, "999.999");
    assert_string_equal(figure_scaled(999.9999).text, "1.000 K");
    assert_string_equal(figure_scaled(2.5e9).text, "2.500 G");
    assert_string_equal(figure_span(0.0082).text, "8.2ms");
    assert_string_equal(figure_span(0.99999).text, "1.00s");
    assert_string_equal(figure_span(59.999).text, "1m00s");
    assert_string_equal(figure_span(3599).text, "59m59s");
    assert_string_equal(figure_span(7500).text, "2h05m");
    assert_string_equal(figure_span(356400).text, "4d03h");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_have_separators),
        cmocka_unit_test(only_zero_shows_as_zero),
        cmocka_unit_test(rounding_carries_into_the_next_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
