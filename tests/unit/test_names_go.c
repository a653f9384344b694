#include "built_files.h"
#include "random.h"
#include "worker/names/go_table.h"

static const uint32_t magics[] = { 0xfffffffb, 0xfffffffa, 0xfffffff0, 0xfffffff1 };

static void check_program(const char *environment, const char *flags, const char *linker_flags)
{
    require_tool("go");
    write_text("main.go", "package main\n"
                          "type Cart struct{ n int }\n"
                          "//go:noinline\n"
                          "func (c *Cart) Sum() int { return c.n + 1 }\n"
                          "func main() { println(new(Cart).Sum()) }\n");
    SHELL("%s go build %s -ldflags='%s' -o full main.go && strip full -o stripped", environment, flags,
          linker_flags);
    AUTO(binary) *binary = load("stripped");
    assert_function(binary, nm("full", "main.(*Cart).Sum"), "main.(*Cart).Sum");
    assert_function(binary, nm("full", "runtime.mallocgc"), "runtime.mallocgc");
    assert_string_equal(name_at(binary, nm("full", "runtime.text").start - 1), "(none)");
}

static void stripped_program(UNUSED void **state)
{
    check_program("CGO_ENABLED=0", "", "");
}

static void stripped_position_independent_program(UNUSED void **state)
{
    check_program("CGO_ENABLED=0", "-buildmode=pie", "");
}

static void stripped_program_from_the_system_linker(UNUSED void **state)
{
    check_program("CGO_ENABLED=1", "-buildmode=pie", "-linkmode=external");
}

static void put(struct buffer *out, uint64_t number, size_t size)
{
    buffer_add(out, &number, size);
}

/* main.a at 0x1000 and main.b from 0x1040 to 0x1100, as the given release's linker lays them out. */
static void encode(uint32_t magic, size_t word, uint64_t text, struct buffer *out)
{
    static const char names[] = "main.a\0main.b";
    bool is_oldest = magic == magics[0];
    bool is_relative = magic <= magics[3];
    size_t field = is_relative ? 4 : word;
    size_t header = 8 + word * (is_oldest ? 1 : is_relative ? 8 : 7);
    size_t index = 5 * field, record = field + 4;
    size_t names_at = header + index + 2 * record;
    uint64_t first = is_relative ? 0 : 0x1000;

    put(out, magic | UINT64_C(1) << 48 | (uint64_t)word << 56, 8);
    put(out, 2, word);
    if (!is_oldest) {
        put(out, 0, word);
        put(out, text, is_relative ? word : 0);
        for (int i = 0; i < 4; i++)
            put(out, names_at, word);
        put(out, header, word);
    }
    for (size_t i = 0; i < 2; i++) {
        put(out, first + i * 0x40, field);
        put(out, (is_oldest ? header : 0) + index + i * record, field);
    }
    put(out, first + 0x100, field);
    for (size_t i = 0; i < 2; i++) {
        put(out, first + i * 0x40, field);
        put(out, (is_oldest ? names_at : 0) + i * sizeof "main.a", 4);
    }
    buffer_add(out, names, sizeof names);
}

static const char *function_at(const struct symbol_table *table, uint64_t address)
{
    const struct symbol_entry *entry = symbol_table_find(table, address);
    return entry ? symbol_table_name(table, entry) : "(none)";
}

static void every_format_is_read(UNUSED void **state)
{
    for (size_t i = 0; i < 2 * ARRAY_SIZE(magics); i++) {
        AUTO_BUFFER struct buffer bytes = { 0 };
        AUTO_SYMBOL_TABLE struct symbol_table table = { 0 };
        encode(magics[i / 2], i % 2 ? 8 : 4, 0x1000, &bytes);
        go_table_read(bytes.data, bytes.length, 0, &table);
        assert_string_equal(function_at(&table, 0xfff), "(none)");
        assert_string_equal(function_at(&table, 0x103f), "main.a");
        assert_string_equal(function_at(&table, 0x1040), "main.b");
        assert_string_equal(function_at(&table, 0x1100), "(none)");
    }
}

static void start_of_text_is_never_guessed(UNUSED void **state)
{
    AUTO_BUFFER struct buffer bytes = { 0 };
    AUTO_SYMBOL_TABLE struct symbol_table table = { 0 };
    encode(magics[3], 8, 0, &bytes);
    assert_true(go_table_lacks_text(bytes.data, bytes.length));
    go_table_read(bytes.data, bytes.length, 0, &table);
    assert_int_equal(table.count, 0);
    go_table_read(bytes.data, bytes.length, 0x5000, &table);
    assert_string_equal(function_at(&table, 0x5040), "main.b");
}

static void damaged_tables_give_ordered_ranges_or_none(UNUSED void **state)
{
    struct random random = { 1 };
    size_t survivors = 0;
    for (int round = 0; round < 50000; round++) {
        AUTO_BUFFER struct buffer bytes = { 0 };
        AUTO_SYMBOL_TABLE struct symbol_table table = { 0 };
        encode(RANDOM_PICK(&random, magics), round % 2 ? 8 : 4, 0x1000, &bytes);
        for (int i = 0; i < 2; i++)
            bytes.data[random_between(&random, 0, bytes.length - 1)] = (char)random_between(&random, 0, 255);
        size_t length = round % 3 ? bytes.length : random_between(&random, 0, bytes.length);
        AUTO_FREE void *exact = must_copy(bytes.data, length);

        go_table_read(exact, length, 0, &table);
        survivors += table.count > 0;
        for (size_t i = 0; i < table.count; i++) {
            assert_ptr_equal(symbol_table_find(&table, table.entries[i].start), &table.entries[i]);
            assert_in_range(strlen(symbol_table_name(&table, &table.entries[i])), 1, length);
        }
    }
    assert_in_range(survivors, 1000, 40000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stripped_program),
        cmocka_unit_test(stripped_position_independent_program),
        cmocka_unit_test(stripped_program_from_the_system_linker),
        cmocka_unit_test(every_format_is_read),
        cmocka_unit_test(start_of_text_is_never_guessed),
        cmocka_unit_test(damaged_tables_give_ordered_ranges_or_none),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
