#include "lib/base/clock.h"
#include "lib/text/parse.h"
#include "lib/text/parse_time.h"
#include "random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

static void booleans_have_several_spellings(UNUSED void **state)
{
    static const char *const words[] = { "false", " TRUE ", "0", "1", "No", "yes", "off", "On" };
    struct error error;
    bool value = true;

    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        assert_int_equal(parse_boolean(words[i], &value, &error), 0);
        assert_int_equal(value, i % 2);
    }
    assert_int_equal(parse_boolean("", &value, &error), -EINVAL);
    assert_int_equal(parse_boolean("truely", &value, &error), -EINVAL);
}

static void numbers_are_whole_decimal_and_in_range(UNUSED void **state)
{
    static const char *const wrong[] = { "",      "-1",   "1.5", "1,000",
                                         "1 000", "0x10", "2k",  "18446744073709551616" };
    struct error error;
    uint64_t value = 0;

    assert_int_equal(parse_number(" 010 ", 10, 10, &value, &error), 0);
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        assert_int_equal(parse_number(wrong[i], 0, UINT64_MAX, &value, &error), -EINVAL);
    assert_int_equal(parse_number("0", 1, 5, &value, &error), -EINVAL);
    assert_int_equal(parse_number("6", 1, 5, &value, &error), -EINVAL);
    assert_string_equal(error.text, "'6' is not a whole number from 1 to 5");
    assert_int_equal(value, 10);
}

static uint64_t duration(const char *text)
{
    struct error error;
    uint64_t value = 0;
    if (parse_duration(text, 0, 365 * DAY, &value, &error) < 0)
        fail_msg("%s", error.text);
    return value;
}

static void durations_are_read_as_people_write_them(UNUSED void **state)
{
    assert_int_equal(duration("0"), 0);
    assert_int_equal(duration("0.3"), 300 * MILLISECOND);
    assert_int_equal(duration("200MS"), 200 * MILLISECOND);
    assert_int_equal(duration(" 2 minutes "), 120 * SECOND);
    assert_int_equal(duration("1h 30m"), 5400 * SECOND);
    assert_int_equal(duration("1.5d"), 36 * HOUR);
}

static void unclear_durations_are_refused(UNUSED void **state)
{
    static const char *const wrong[] = { "",      "s",   ".",   "-1s",  "1,5s",   "1m30",
                                         "1 000", "1e3", "inf", "1:30", "5 weeks" };
    struct error error;
    uint64_t value;

    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        assert_int_equal(parse_duration(wrong[i], 0, DAY, &value, &error), -EINVAL);
    assert_int_equal(parse_duration("99999999999999999999999d", 0, DAY, &value, &error), -ERANGE);
    assert_int_equal(parse_duration("9ms", 10 * MILLISECOND, DAY, &value, &error), -ERANGE);
    assert_string_equal(error.text, "'9ms' is out of range: write a duration from 10ms to 1d");
}

static void a_formatted_duration_reads_back(UNUSED void **state)
{
    const uint64_t units[] = { MICROSECOND, MILLISECOND, SECOND, MINUTE, HOUR };
    struct random random = { 2 };

    for (int round = 0; round < 5000; round++) {
        uint64_t value = random_between(&random, 0, 8000);
        value *= RANDOM_PICK(&random, units);
        assert_int_equal(duration(format_duration(value).text), value);
    }
}

static void sizes_are_binary_however_the_unit_is_spelled(UNUSED void **state)
{
    static const struct {
        const char *text;
        uint64_t size;
    } sizes[] = { { "4096", 4096 },       { "512B", 512 },
                  { "32KiB", 32 * KIB },  { "32k", 32 * KIB },
                  { " 4 MB ", 4 * MIB },  { "1.5Mi", 1536 * KIB },
                  { "2gib", 2048 * MIB }, { "1T", UINT64_C(1) << 40 } };
    struct error error;
    uint64_t size;

    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        assert_int_equal(parse_size(sizes[i].text, sizes[i].size, sizes[i].size, &size, &error), 0);
        assert_int_equal(size, sizes[i].size);
    }
}

static void unclear_sizes_and_those_out_of_range_are_refused(UNUSED void **state)
{
    static const char *const wrong[] = { "",     "KiB", "-1",    "1e3",   "0x10", "1.2.3",
                                         "1,5M", "1iB", "1KiBs", "1 K B", "inf",  "99999999999999999999T" };
    struct error error;
    uint64_t size = 7;

    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        assert_int_equal(parse_size(wrong[i], 0, 1024 * MIB, &size, &error), -EINVAL);
    assert_int_equal(parse_size("65535", 64 * KIB, 4 * MIB, &size, &error), -EINVAL);
    assert_int_equal(parse_size("4097KiB", 64 * KIB, 4 * MIB, &size, &error), -EINVAL);
    assert_string_equal(error.text, "'4097KiB' is not a size from 64KiB to 4MiB");
    assert_int_equal(parse_size("300", 16, 256, &size, &error), -EINVAL);
    assert_string_equal(error.text, "'300' is not a size from 16 to 256 bytes");
    assert_int_equal(size, 7);
}

static void times_are_durations_times_of_day_or_dates(UNUSED void **state)
{
    const uint64_t now = 1782900000 * SECOND; /* 2026-07-01 10:00 UTC, which is noon there */
    static const struct {
        const char *text;
        uint64_t age;
    } cases[] = {
        { "90m", 90 * MINUTE },
        { "11:30", 30 * MINUTE },
        { "12:00:01", DAY - SECOND },
        { "9:00 utc", HOUR },
        { "2026-07-01", 12 * HOUR },
        { " 2026-07-01 11:00 ", HOUR },
        { "2026-07-01 11:00:00 CEST", HOUR },
        { "2026-01-01 11:00", 181 * DAY },
        { "2026-07-01t09:59:59.75z", 250 * MILLISECOND },
        { "2026-07-01T04:00:00-05:00", HOUR },
        { "Wed Jul  1 11:00:00 CEST 2026", HOUR },
        { "Tue Jun 30 10:00:00 PM UTC 2026", 12 * HOUR },
        { "Wed, 01 Jul 2026 10:00:00 +0100", HOUR },
    };
    static const char *const wrong[] = {
        "",           "soon",       "25:00",      "10:00 PST", "10:00.5",
        "2026-02-30", "1969-01-01", "9999-01-01", "-5m",       "07/01/2026"
    };
    struct error error;
    uint64_t time = 0;

    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(parse_time(cases[i].text, now, &time, &error), 0);
        assert_int_equal(now - time, cases[i].age);
    }
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        assert_true(parse_time(wrong[i], now, &time, &error) < 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(booleans_have_several_spellings),
        cmocka_unit_test(numbers_are_whole_decimal_and_in_range),
        cmocka_unit_test(durations_are_read_as_people_write_them),
        cmocka_unit_test(unclear_durations_are_refused),
        cmocka_unit_test(a_formatted_duration_reads_back),
        cmocka_unit_test(times_are_durations_times_of_day_or_dates),
        cmocka_unit_test(sizes_are_binary_however_the_unit_is_spelled),
        cmocka_unit_test(unclear_sizes_and_those_out_of_range_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
