#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/text/near_matches.h"
#include "random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void trim_cuts_no_break_spaces_but_no_letters(UNUSED void **state)
{
    assert_string_equal(text_trim((char[]){ " \t\xc2\xa0x y\xc2\xa0\r\n" }), "x y");
    assert_string_equal(text_trim((char[]){ "voilà" }), "voilà"); /* its last byte is 0xa0 too */
    assert_string_equal(text_trim((char[]){ " \xc2\xa0 " }), "");
}

static void decode_takes_only_valid_utf8(UNUSED void **state)
{
    static const char *const invalid[] = {
        "",          "\x80",         "\xc0\x80",         "\xe0\x9f\xbf",     "\xe2\x82",
        "\xe2\x82z", "\xed\xa0\x80", "\xf0\x8f\xbf\xbf", "\xf4\x90\x80\x80", "\xff"
    };
    uint32_t character = 0;

    for (size_t i = 0; i < ARRAY_SIZE(invalid); i++)
        assert_int_equal(text_decode(invalid[i], strlen(invalid[i]), &character), 0);
    assert_int_equal(text_decode("€", 2, &character), 0);
    assert_int_equal(text_decode("€", 3, &character), 3);
    assert_int_equal(character, 0x20ac);
    assert_int_equal(text_decode("\xf4\x8f\xbf\xbf", 4, &character), 4);
    assert_int_equal(character, 0x10ffff);
}

static void a_copy_replaces_bad_bytes_and_cuts_between_characters(UNUSED void **state)
{
    AUTO_FREE char *replaced = text_valid_copy("a\0\xffz", 4, 100);
    AUTO_FREE char *cut = text_valid_copy("€€", 6, 5);
    assert_string_equal(replaced, "a\ufffd\ufffdz");
    assert_string_equal(cut, "€");
}

static void printable_text_shows_controls_and_marks_a_cut(UNUSED void **state)
{
    char out[16];
    assert_string_equal(text_printable(out, sizeof out, "\x1b\xffé"), "\\x1b\\xffé");
    assert_string_equal(text_printable(out, sizeof out, "\xc2\x9b"), "\\u009b");
    assert_string_equal(text_printable(out, sizeof out, "123456789012345"), "123456789012345");
    assert_string_equal(text_printable(out, sizeof out, "1234567890123456"), "123456789012...");
}

static void assert_valid(const char *text, bool may_have_controls)
{
    for (size_t size = 0; *text; text += size) {
        uint32_t character = 0;
        size = text_decode(text, strlen(text), &character);
        assert_true(size > 0);
        assert_true(may_have_controls || !text_is_control(character));
    }
}

static void any_bytes_become_valid_text_within_the_limit(UNUSED void **state)
{
    struct random random = { 1 };
    for (int round = 0; round < 5000; round++) {
        char bytes[48], out[128];
        size_t length = random_bytes(&random, bytes, sizeof bytes);
        size_t limit = random_between(&random, 16, sizeof out);
        AUTO_FREE char *copy = text_valid_copy(bytes, length, limit);

        assert_true(strlen(copy) <= limit);
        assert_valid(copy, true);
        assert_true(strlen(text_printable(out, limit, bytes)) < limit);
        assert_valid(out, false);
    }
}

static void the_nearest_word_is_suggested_only_if_it_is_near(UNUSED void **state)
{
    struct near_matches nearest = { .word = "Lingr" };
    near_matches_consider(&nearest, "socket");
    assert_string_equal(nearest.names[0], "");
    near_matches_consider(&nearest, "finger");
    near_matches_consider(&nearest, "linger");
    near_matches_consider(&nearest, "longer");
    assert_string_equal(nearest.names[0], "linger");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trim_cuts_no_break_spaces_but_no_letters),
        cmocka_unit_test(decode_takes_only_valid_utf8),
        cmocka_unit_test(a_copy_replaces_bad_bytes_and_cuts_between_characters),
        cmocka_unit_test(printable_text_shows_controls_and_marks_a_cut),
        cmocka_unit_test(any_bytes_become_valid_text_within_the_limit),
        cmocka_unit_test(the_nearest_word_is_suggested_only_if_it_is_near),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
