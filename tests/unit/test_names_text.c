/* Names that come as text: mangled symbols, JIT maps and kallsyms. */
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "random.h"
#include "worker/names/jit_map.h"
#include "worker/names/readable_name.h"
#include "worker/names/running_kernel.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cmocka.h>

DEFINE_AUTO(jit_map, jit_map_free)
DEFINE_AUTO(kernel_symbols, kernel_symbols_free)

static const char *const manglings[][2] = {
    { "_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<int, std::allocator<int> >::push_back" },
    { "_ZN4shop4Cart3sumEv.cold", "shop::Cart::sum" },
    { "_Znwm@@GLIBCXX_3.4", "operator new" },
    { "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
    { "_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE.llvm.123", "core::ptr::drop_in_place<u8>" },
    { "_RNvNtCs1234_4shop4cart3sum", "shop::cart::sum" },
    { "_RINvCs1234_4shop3summEB2_", "shop::sum::<u32>" },
    { "memcpy@GLIBC_2.2.5", "memcpy" },
    { "example.com/a@v1.Run", "example.com/a@v1.Run" },
    { "_Zebra", "_Zebra" },
};

static void symbols_become_readable(UNUSED void **state)
{
    char name[SYMBOL_NAME_MAX];
    for (size_t i = 0; i < ARRAY_SIZE(manglings); i++) {
        readable_name(manglings[i][0], name);
        assert_string_equal(name, manglings[i][1]);
    }
}

static void long_symbols_are_bounded(UNUSED void **state)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    char name[SYMBOL_NAME_MAX];

    /* Each argument holds the one before it twice: 2^34 in all. */
    AUTO_BUFFER struct buffer doubling = { 0 };
    buffer_add_text(&doubling, "_Z1fI1pIiiE");
    for (int i = 1; i < 35; i++)
        buffer_add_format(&doubling, "S0_IS%c_S%c_E", digits[i], digits[i]);
    buffer_add_text(&doubling, "Evv");
    readable_name(doubling.data, name);
    assert_memory_equal(name, "f<p<int, int>, p<p<int, int>, p<int, int> >", 43);
    assert_string_equal(name + SYMBOL_NAME_MAX - 4, "...");

    AUTO_BUFFER struct buffer parameters = { 0 }, deep = { 0 };
    buffer_add_text(&parameters, "_ZN4shop3sumE");
    buffer_add_text(&deep, "_RINvC1a1f");
    for (int i = 0; i < 100000; i++) {
        buffer_add_char(&parameters, 'i');
        buffer_add_char(&deep, 'R');
    }
    readable_name(parameters.data, name);
    assert_string_equal(name, "shop::sum");
    readable_name(deep.data, name);
    assert_string_equal(name + SYMBOL_NAME_MAX - 4, "...");
}

static void damaged_symbols_keep_some_name(UNUSED void **state)
{
    struct random random = { 1 };
    for (int round = 0; round < 50000; round++) {
        char symbol[128], name[SYMBOL_NAME_MAX];
        int length = snprintf(symbol, sizeof symbol, "%s", RANDOM_PICK(&random, manglings)[0]);
        for (int i = 0; i < 3; i++)
            symbol[random_between(&random, 2, length - 1)] = (char)random_between(&random, '0', 'z');
        readable_name(symbol, name);
        assert_in_range(strlen(name), 1, SYMBOL_NAME_MAX - 1);
    }
}

static void add(struct jit_map *map, const char *text)
{
    jit_map_add(map, text, strlen(text));
}

static const char *jit_name(struct jit_map *map, uint64_t address)
{
    struct symbol symbol;
    return jit_map_symbol(map, address, &symbol) ? symbol.name : "(none)";
}

static void jit_lines_are_read_or_passed_over(UNUSED void **state)
{
    AUTO(jit_map) *map = jit_map_new();
    add(map, "1000 10 JS:*sum /app/a.js:1\n0x2000 0x0010 int Cart.sum()\r\nnonsense\n\n1000 0 empty\n"
             "ffffffffffffffff 2000 wraps\n10000000000001000 10 long\n-1 10 negative\n3000 10 ");
    assert_string_equal(jit_name(map, 0x100f), "JS:*sum /app/a.js:1");
    assert_string_equal(jit_name(map, 0x1010), "(none)");
    assert_string_equal(jit_name(map, 0x2000), "int Cart.sum()");
    assert_string_equal(jit_name(map, UINT64_MAX), "(none)");
    for (int i = 0; i < 100000; i++)
        add(map, "name");
    assert_string_equal(jit_name(map, 0x3000), "(none)");
    add(map, "\n4000 1 next\n");
    assert_int_equal(strlen(jit_name(map, 0x3000)), SYMBOL_NAME_MAX - 1);
    assert_string_equal(jit_name(map, 0x4000), "next");
}

static void later_jit_entries_hide_earlier_ones(UNUSED void **state)
{
    struct random random = { 1 };
    AUTO(jit_map) *map = jit_map_new();
    long owners[512] = { 0 };

    for (long id = 1; id <= 2000; id++) {
        size_t start = random_between(&random, 0, 480), size = random_between(&random, 1, 30);
        char line[64];
        size_t length = (size_t)snprintf(line, sizeof line, "%zx %zx %ld\n", start, size, id);
        size_t cut = random_between(&random, 0, length);
        jit_map_add(map, line, cut);
        jit_map_add(map, line + cut, length - cut);

        long first = owners[start], last = owners[start + size - 1];
        for (size_t at = 0; at < ARRAY_SIZE(owners); at++) {
            if (at >= start && at < start + size)
                owners[at] = id;
            else if (owners[at] == first || owners[at] == last)
                owners[at] = 0;
            assert_int_equal(strtol(jit_name(map, at), NULL, 10), owners[at]);
        }
    }
}

static void full_jit_map_drops_new_names_and_stale_ones(UNUSED void **state)
{
    for (int width = 1; width <= 1000; width *= 1000) {
        AUTO(jit_map) *map = jit_map_new();
        size_t count = MIN(JIT_ENTRIES_MAX, JIT_BYTES_MAX / width) + 1;
        char line[2048];
        for (size_t i = 0; i < count; i++)
            jit_map_add(map, line, (size_t)snprintf(line, sizeof line, "%zx 1 %0*d\n", i, width, 7));
        assert_int_equal(strlen(jit_name(map, 0)), width);
        assert_string_equal(jit_name(map, count - 1), "(none)");
        assert_in_range(jit_map_bytes(map), MIB, JIT_BYTES_MAX + 4 * KIB);
        add(map, "0 1 new\n");
        assert_string_equal(jit_name(map, 0), "new");
    }
}

static struct kernel_symbols *load_kallsyms(const char *text)
{
    AUTO_CLOSE int fd = memfd_create("kallsyms", MFD_CLOEXEC);
    assert_int_equal(file_write_all(fd, text, strlen(text)), 0);
    return kernel_symbols_load(fd);
}

static const char *kernel_name(const struct kernel_symbols *symbols, uint64_t address)
{
    struct symbol symbol;
    return kernel_symbols_find(symbols, address, &symbol) ? symbol.name : "(none)";
}

static void kernel_functions_end_where_other_code_may_start(UNUSED void **state)
{
    AUTO(kernel_symbols) *symbols = load_kallsyms("0000000000000000 A fixed_percpu_data\n"
                                                  "ffffffff81000000 T _stext\n"
                                                  "ffffffff81000000 t startup\n"
                                                  "ffffffff81000100 T __pfx_schedule\n"
                                                  "ffffffff81000110 T schedule\n"
                                                  "ffffffff81000200 T _etext\n"
                                                  "ffffffff82000000 D jiffies\n"
                                                  "ffffffff83000000 T start_kernel\n"
                                                  "ffffffff83000100 T _einittext\n"
                                                  "ffffffffc0000100 t last\t[xfs]\n"
                                                  "ffffffffc0000000 t first\t[xfs]\n"
                                                  "ffffffffc0008000 d data\t[xfs]\n"
                                                  "ffffffffc0009000 t other\t[tun]\n"
                                                  "ffffffffc0100000 t bpf_prog_1\t[bpf]\n");
    static const struct {
        uint32_t address;
        const char *name;
    } expected[] = {
        { 0x80ffffff, "(none)" },   { 0x810000ff, "startup" }, { 0x81000100, "(none)" },
        { 0x810001ff, "schedule" }, { 0x81000200, "(none)" },  { 0x82000000, "(none)" },
        { 0x83000010, "(none)" },   { 0xc00000ff, "first" },   { 0xc0000fff, "last" },
        { 0xc0001000, "(none)" },   { 0xc0009000, "other" },   { 0xc0100400, "(none)" },
    };
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
        assert_string_equal(kernel_name(symbols, UINT64_C(0xffffffff00000000) | expected[i].address),
                            expected[i].name);
}

static void each_of_many_kernel_functions_has_its_whole_range(UNUSED void **state)
{
    const uint64_t base = UINT64_C(0xffffffff81000000), count = 10000;
    struct buffer lines = { 0 };
    for (uint64_t i = 0; i < 2 * count; i++) {
        uintmax_t address = base + 16 * i;
        if (i == count)
            buffer_add_format(&lines, "%jx T _etext\n", address);
        else
            buffer_add_format(&lines, "%jx t __a\n%jx t f%ju\n%jx t __b\n", address, address, (uintmax_t)i,
                              address);
    }
    AUTO_FREE char *text = buffer_take(&lines);
    AUTO(kernel_symbols) *symbols = load_kallsyms(text);

    for (uint64_t i = 0; i < 2 * count; i++) {
        AUTO_FREE char *name = must_format("f%ju", (uintmax_t)i);
        assert_string_equal(kernel_name(symbols, base + 16 * i + 15), i < count ? name : "(none)");
    }
    *strstr(text, "_etext") = 'x';
    assert_null(load_kallsyms(text));
}

static void hidden_kernel_addresses_give_no_table(UNUSED void **state)
{
    assert_null(load_kallsyms("0000000000000000 T schedule\n0000000000000000 T _etext\n"));
    assert_null(load_kallsyms(""));
    assert_null(kernel_symbols_load(-1));
}

static void write_kallsyms(int fd, const char *function)
{
    AUTO_FREE char *text = must_format("ffffffff81000000 T schedule\nffffffff81000200 T _etext\n"
                                       "ffffffffc0000000 t %s\t[module]\n",
                                       function);
    assert_int_equal(pwrite(fd, text, strlen(text), 0), strlen(text));
}

static const char *name_at_time(struct running_kernel *kernel, uint64_t address, uint64_t time)
{
    struct symbol symbol;
    return running_kernel_find(kernel, address, time, &symbol) ? symbol.name : "(none)";
}

static void a_reloaded_module_never_has_the_other_ones_names(UNUSED void **state)
{
    const uint64_t in_module = 0xffffffffc0000010;
    char folder[] = "/tmp/ociperf-modules-XXXXXX";
    AUTO_CLOSE int kallsyms = memfd_create("kallsyms", MFD_CLOEXEC);
    AUTO_CLOSE int modules = open(mkdtemp(folder), O_RDONLY | O_CLOEXEC);
    struct running_kernel kernel = { .kallsyms_fd = kallsyms, .modules_fd = modules };
    write_kallsyms(kallsyms, "old");
    assert_int_equal(mkdirat(modules, "module", 0700), 0);
    running_kernel_begin(&kernel);
    assert_string_equal(name_at_time(&kernel, in_module, clock_monotonic() + 1), "old");

    uint64_t before = clock_monotonic() + 1;
    write_kallsyms(kallsyms, "new");
    assert_int_equal(mkdirat(modules, "next", 0700) ?: renameat(modules, "next", modules, "module"), 0);
    assert_string_equal(name_at_time(&kernel, in_module, clock_monotonic()), "(none)");
    assert_string_equal(name_at_time(&kernel, in_module, before), "(none)");
    assert_string_equal(name_at_time(&kernel, 0xffffffff81000010, before), "schedule");
    assert_string_equal(name_at_time(&kernel, in_module, clock_monotonic() + 1), "new");

    running_kernel_release(&kernel);
    assert_int_equal(unlinkat(modules, "module", AT_REMOVEDIR) ?: rmdir(folder), 0);
}

static void this_kernel_has_names(UNUSED void **state)
{
    AUTO_CLOSE int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer text = { 0 };
    assert_int_equal(file_read_all(fd, 256 * MIB, &text), 0);
    const char *line = strstr(text.data, " T schedule\n");
    assert_non_null(line);
    uint64_t address = strtoull(line - 16, NULL, 16);

    AUTO(kernel_symbols) *symbols = kernel_symbols_load(fd);
    if (address == 0)
        assert_null(symbols);
    else
        assert_string_equal(kernel_name(symbols, address + 4), "schedule");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_become_readable),
        cmocka_unit_test(long_symbols_are_bounded),
        cmocka_unit_test(damaged_symbols_keep_some_name),
        cmocka_unit_test(jit_lines_are_read_or_passed_over),
        cmocka_unit_test(later_jit_entries_hide_earlier_ones),
        cmocka_unit_test(full_jit_map_drops_new_names_and_stale_ones),
        cmocka_unit_test(kernel_functions_end_where_other_code_may_start),
        cmocka_unit_test(each_of_many_kernel_functions_has_its_whole_range),
        cmocka_unit_test(hidden_kernel_addresses_give_no_table),
        cmocka_unit_test(a_reloaded_module_never_has_the_other_ones_names),
        cmocka_unit_test(this_kernel_has_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
