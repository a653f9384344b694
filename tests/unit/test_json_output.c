#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/text/json_output.h"
#include "random.h"

#include <json-c/json.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void a_buffer_keeps_its_bytes_and_its_nul(UNUSED void **state)
{
    struct random random = { 4 };
    AUTO_BUFFER struct buffer buffer = { 0 };
    char expected[8192];
    size_t length = 0;

    for (int round = 0; round < 5000; round++) {
        char bytes[300];
        size_t size = random_bytes(&random, bytes, sizeof bytes);
        size_t cut = random_between(&random, 0, length);

        switch (length + size > sizeof expected ? 0 : random_between(&random, 0, 7)) {
        case 0:
            buffer_drop(&buffer, cut);
            length -= cut;
            memmove(expected, expected + cut, length);
            size = 0;
            break;
        case 1:
            buffer_truncate(&buffer, cut);
            length = cut;
            size = 0;
            break;
        case 2:
        case 3:
            buffer_add_format(&buffer, "%s", bytes);
            size = strlen(bytes);
            break;
        default:
            buffer_add(&buffer, bytes, size);
        }
        memcpy(expected + length, bytes, size);
        length += size;
        assert_int_equal(buffer.length, length);
        assert_memory_equal(buffer_text(&buffer), expected, length);
        assert_int_equal(buffer_text(&buffer)[length], '\0');
    }
}

static void a_byte_is_escaped_alike_at_any_place_of_a_long_text(UNUSED void **state)
{
    static const char plain[] = "abcdefghijklmnopq";
    for (int byte = 0; byte < 256; byte++) {
        AUTO_BUFFER struct buffer alone = { 0 };
        json_put_bytes(&alone, NULL, &(char){ (char)byte }, 1);
        for (int place = 0; plain[place]; place++) {
            AUTO_BUFFER struct buffer expected = { 0 }, out = { 0 };
            char text[sizeof plain];
            memcpy(text, plain, sizeof text);
            text[place] = (char)byte;
            json_put_bytes(&out, NULL, text, sizeof text - 1);
            buffer_add_format(&expected, "\"%.*s%.*s%s\"", place, plain, (int)alone.length - 2,
                              alone.data + 1, plain + place + 1);
            assert_string_equal(out.data, expected.data);
        }
    }
}

static void assert_fixed(uint64_t number, unsigned decimals, const char *expected)
{
    struct buffer buffer = { 0 };
    buffer_add_fixed(&buffer, number, decimals);
    AUTO_FREE char *text = buffer_take(&buffer);
    assert_string_equal(text, expected);
}

static void fixed_point_numbers_are_exact(UNUSED void **state)
{
    assert_fixed(0, 9, "0.0");
    assert_fixed(1, 9, "0.000000001");
    assert_fixed(7, 0, "7.0");
    assert_fixed(1050000, 6, "1.05");
    assert_fixed(UINT64_MAX, 9, "18446744073.709551615");
}

static void commas_stand_between_values_only(UNUSED void **state)
{
    AUTO_BUFFER struct buffer out = { 0 };
    json_open_object(&out, NULL);
    json_open_array(&out, "a");
    json_put_string(&out, NULL, "{");
    json_put_string(&out, NULL, NULL);
    json_put_unsigned(&out, NULL, UINT64_MAX);
    json_close_array(&out);
    json_put_boolean(&out, "\"", true);
    json_close_line(&out);
    json_open_object(&out, NULL);
    json_put_seconds(&out, "s", 1500000000);
    json_close_line(&out);
    assert_string_equal(out.data, "{\"a\":[\"{\",null,18446744073709551615],\"\\\"\":true}\n{\"s\":1.5}\n");
}

static void any_bytes_parse_back_as_valid_text(UNUSED void **state)
{
    struct random random = { 5 };
    for (int round = 0; round < 5000; round++) {
        char bytes[48], shown[1024];
        random_bytes(&random, bytes, sizeof bytes);
        AUTO_FREE char *expected = text_valid_copy(bytes, strlen(bytes), SIZE_MAX);
        AUTO_BUFFER struct buffer out = { 0 };
        json_put_string(&out, NULL, bytes);

        struct json_tokener *tokener = json_tokener_new();
        json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
        struct json_object *parsed = json_tokener_parse_ex(tokener, out.data, (int)out.length + 1);
        assert_non_null(parsed);
        assert_string_equal(json_object_get_string(parsed), expected);
        assert_string_equal(text_printable(shown, sizeof shown, out.data), out.data);
        json_object_put(parsed);
        json_tokener_free(tokener);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_keeps_its_bytes_and_its_nul),
        cmocka_unit_test(a_byte_is_escaped_alike_at_any_place_of_a_long_text),
        cmocka_unit_test(fixed_point_numbers_are_exact),
        cmocka_unit_test(commas_stand_between_values_only),
        cmocka_unit_test(any_bytes_parse_back_as_valid_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
