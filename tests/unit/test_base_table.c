#include "lib/base/table.h"
#include "random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum {
    KEYS = 500
};

static void a_table_agrees_with_an_array(UNUSED void **state)
{
    struct random random = { 3 };
    struct table table = { 0 };
    char values[7], *expected[KEYS] = { 0 };
    size_t count = 0;

    for (int round = 0; round < 50000; round++) {
        uint64_t key = random_between(&random, 0, KEYS - 1);
        char *value = random_between(&random, 0, 2) ? &RANDOM_PICK(&random, values) : NULL;

        assert_ptr_equal(table_get_number(&table, key), expected[key]);
        assert_ptr_equal(value ? table_put_number(&table, key, value) : table_remove_number(&table, key),
                         expected[key]);
        count = count + (value != NULL) - (expected[key] != NULL);
        expected[key] = value;
        assert_int_equal(table.count, count);
    }
    table_release(&table, NULL);
}

static void keys_are_copied_and_differ_by_length(UNUSED void **state)
{
    struct table table = { 0 };
    char key[20] = { 0 }, values[sizeof key];

    for (size_t size = 0; size < sizeof key; size++)
        table_put(&table, key, size, &values[size]);
    memset(key, 1, sizeof key);
    for (size_t size = 0; size < sizeof key; size++)
        assert_ptr_equal(table_get(&table, (char[sizeof key]){ 0 }, size), &values[size]);
    table_release(&table, NULL);
}

static void visit(void *value)
{
    ++*(int *)value;
}

static void a_walk_may_remove_and_release_sees_the_rest(UNUSED void **state)
{
    struct table table = { 0 };
    struct table_cursor cursor = { 0 };
    int visits[KEYS] = { 0 };

    for (size_t key = 0; key < KEYS; key++)
        table_put_number(&table, key, &visits[key]);
    for (int *value; (value = table_next(&table, &cursor));) {
        visit(value);
        if ((value - visits) % 2 == 0)
            table_remove_number(&table, (uint64_t)(value - visits));
    }
    table_release(&table, visit);
    for (size_t key = 0; key < KEYS; key++)
        assert_int_equal(visits[key], 1 + key % 2);
    assert_null(table_get_number(&table, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_agrees_with_an_array),
        cmocka_unit_test(keys_are_copied_and_differ_by_length),
        cmocka_unit_test(a_walk_may_remove_and_release_sees_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
