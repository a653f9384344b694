#include "built_files.h"
#include "random.h"
#include "worker/names/elf_file.h"

#include <dlfcn.h>
#include <sys/auxv.h>

static int add_debug_file(struct binary *binary, const char *path)
{
    struct error error;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return binary_add_debug_file(binary, fd, &error);
}

static void names_only_what_a_symbol_covers(UNUSED void **state)
{
    build_library("cc", "-g", "full");
    AUTO(binary) *binary = load("full");
    assert_function(binary, nm("full", "hidden"), "hidden");
    assert_function(binary, nm("full", "exported"), "exported");
    assert_function(binary, nm("full", "inner"), "inner");

    struct extent outer = nm("full", "outer");
    assert_function(binary, outer, "outer");
    for (uint64_t past = 0; past < 32; past++)
        assert_string_equal(name_at(binary, outer.start + outer.size + past), "(none)");

    char *paths[DEBUG_PATHS_MAX];
    assert_int_equal(binary_debug_paths(binary, "/lib/full", paths), 0);
}

static void stripped_file_keeps_exported_names(UNUSED void **state)
{
    build_library("cc", "", "full");
    SHELL("strip full -o stripped");
    AUTO(binary) *binary = load("stripped");
    SHELL("truncate -s 0 stripped");
    assert_function(binary, nm("full", "exported"), "exported");
    assert_string_equal(name_at(binary, nm("full", "hidden").start), "(none)");
    assert_non_null(binary_frame_rules(binary));
}

static void mini_debug_info_adds_hidden_names(UNUSED void **state)
{
    build_library("cc", "", "full");
    add_mini_debug_info("full", "stripped");
    AUTO(binary) *binary = load("stripped");
    assert_function(binary, nm("full", "hidden"), "hidden");
    assert_function(binary, nm("full", "exported"), "exported");

    SHELL("xz -d mini.xz && truncate -s 65M mini && xz -0 mini && "
          "objcopy -S --add-section .gnu_debugdata=mini.xz full bomb");
    AUTO(binary) *bomb = load("bomb");
    assert_string_equal(name_at(bomb, nm("full", "hidden").start), "(none)");
    assert_function(bomb, nm("full", "exported"), "exported");
}

static void check_debug_file(const char *flags, const char *other_flags, const char *const *expected_paths)
{
    build_library("cc", flags, "full");
    build_library("cc", other_flags, "other");
    SHELL("objcopy --only-keep-debug full a.debug && objcopy -S --add-gnu-debuglink=a.debug full stripped");
    AUTO(binary) *binary = load("stripped");

    char *paths[DEBUG_PATHS_MAX];
    size_t count = binary_debug_paths(binary, "/lib/a.so", paths);
    for (size_t i = 0; i < count; i++) {
        assert_string_equal(paths[i], expected_paths[i] ?: "(none)");
        free(paths[i]);
    }
    assert_null(expected_paths[count]);

    struct extent hidden = nm("full", "hidden");
    assert_int_equal(add_debug_file(binary, "other"), -ESTALE);
    assert_int_equal(add_debug_file(binary, "library.c"), -ENOEXEC);
    assert_string_equal(name_at(binary, hidden.start), "(none)");
    assert_int_equal(add_debug_file(binary, "a.debug"), 0);
    assert_function(binary, hidden, "hidden");
}

static void debug_file_is_verified_by_build_id(UNUSED void **state)
{
    check_debug_file("-Wl,--build-id=0x0123456789abcdef", "-Wl,--build-id=0x0123456789abcdee",
                     (const char *[]){ "/usr/lib/debug/.build-id/01/23456789abcdef.debug", "/lib/a.debug",
                                       "/lib/.debug/a.debug", "/usr/lib/debug/lib/a.debug", NULL });
}

static void debug_file_is_verified_by_checksum(UNUSED void **state)
{
    check_debug_file(
        "-Wl,--build-id=none", "-Wl,--build-id=none -g",
        (const char *[]){ "/lib/a.debug", "/lib/.debug/a.debug", "/usr/lib/debug/lib/a.debug", NULL });
}

static void check_stub(const char *prefix, const char *flags)
{
    AUTO_FREE char *compiler = must_format("%sgcc", prefix);
    AUTO_FREE char *objdump = must_format("%sobjdump -d full | grep '<puts@plt>:'", prefix);
    build_library(compiler, flags, "full");
    AUTO(binary) *binary = load("full");
    assert_function(binary, (struct extent){ extent_from(objdump).start, 16 }, "puts@plt");
}

static void stubs_are_named_as_objdump_names_them(UNUSED void **state)
{
    check_stub("", "");
#ifdef __x86_64__
    check_stub("", "-fcf-protection -Wl,-z,ibtplt");
#endif
}

static void arm64_stubs_are_named(UNUSED void **state)
{
    require_tool("aarch64-linux-gnu-gcc");
    check_stub("aarch64-linux-gnu-", "");
}

static void cxx_program_has_readable_names(UNUSED void **state)
{
    require_tool("g++");
    write_text("program.cc",
               "namespace shop { template <class T> struct Cart { T sum(T n) { return n; } }; }\n"
               "int main() { return shop::Cart<int>().sum(0); }\n");
    SHELL("g++ -no-pie program.cc -o program");
    AUTO(binary) *binary = load("program");
    struct extent sum = nm("program", "_ZN4shop4CartIiE3sumEi");
    assert_function(binary, sum, "shop::Cart<int>::sum");

    uint64_t offset =
        extent_from("objdump -dF program | sed -n 's/.*<main> (File Offset: \\(.*\\)):/\\1/p'").start;
    uint64_t address = 0;
    assert_true(binary_address(binary, offset, &address));
    assert_int_equal(address, nm("program", "main").start);
    assert_false(binary_address(binary, 100 * MIB, &address));

    uint64_t entry = nm("program", "_start").start;
    assert_true(binary_is_entry(binary, entry + 20));
    assert_false(binary_is_entry(binary, entry - 1));
    assert_false(binary_is_entry(binary, sum.start));
}

static void libc_has_its_public_names(UNUSED void **state)
{
    static const char *const names[] = { "malloc", "free", "write", "read", "nanosleep" };
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    Dl_info info = { 0 };
    assert_true(dladdr(dlsym(libc, "malloc"), &info));
    AUTO(binary) *binary = load(info.dli_fname);
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_string_equal(name_at(binary, (uintptr_t)dlsym(libc, names[i]) - (uintptr_t)info.dli_fbase),
                            names[i]);
}

static void vdso_has_names(UNUSED void **state)
{
    AUTO(binary) *binary = NULL;
    struct error error;
    assert_int_equal(binary_load_vdso(&binary, &error), 0);
    void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW);
    void *function = dlsym(vdso, "__vdso_clock_gettime") ?: dlsym(vdso, "__kernel_clock_gettime");
    uint64_t address = 0;
    assert_true(binary_address(binary, (uintptr_t)function - getauxval(AT_SYSINFO_EHDR), &address));
    assert_non_null(strstr(name_at(binary, address), "clock_gettime"));
}

static void huge_claims_are_refused_or_bounded(UNUSED void **state)
{
    build_library("cc", "", "full");
    AUTO_BUFFER struct buffer bytes = { 0 };
    assert_int_equal(file_read_at(AT_FDCWD, "full", MIB, &bytes), 0);
    Elf64_Ehdr *header = (Elf64_Ehdr *)bytes.data;
    Elf64_Shdr *sections = (Elf64_Shdr *)(bytes.data + header->e_shoff);
    for (size_t i = 1; i < header->e_shnum; i++)
        if (i != header->e_shstrndx)
            sections[i].sh_size = 6000 * MIB;
    write_bytes("sparse", bytes.data, bytes.length);
    SHELL("truncate -s 8G sparse");
    AUTO(binary) *binary = load("sparse");
    assert_function(binary, nm("full", "hidden"), "hidden");
    assert_in_range(binary_bytes(binary), 1, MIB);

    struct error error;
    struct binary *refused;
    header->e_shnum = 0;
    sections[0].sh_size = 100000000;
    write_bytes("sparse", bytes.data, bytes.length);
    SHELL("truncate -s 8G sparse");
    assert_int_equal(try_load("sparse", &refused, &error), -EFBIG);
    assert_string_equal(error.text, "it has more than 4096 sections");
    assert_int_equal(try_load(".", &refused, &error), -EINVAL);
}

/* Gives how many addresses have a name. With an `original`, each name must be the original's. */
static size_t sweep(const void *bytes, size_t length, struct binary *original)
{
    write_bytes("damaged", bytes, length);
    AUTO(binary) *binary = NULL;
    struct error error = { "" };
    if (try_load("damaged", &binary, &error) < 0) {
        assert_int_not_equal(error.text[0], '\0');
        return 0;
    }
    size_t named = 0;
    struct symbol symbol;
    for (uint64_t address = 0; address < 8 * KIB; address += 8) {
        if (!binary_symbol(binary, address, &symbol))
            continue;
        named++;
        assert_in_range(strlen(symbol.name), 1, SYMBOL_NAME_MAX - 1);
        assert_true(symbol.start <= address);
        if (original)
            assert_string_equal(symbol.name, name_at(original, address));
    }
    return named;
}

static void damaged_files_cost_only_names(UNUSED void **state)
{
    static const char *const paths[] = { "full", "stripped" };
    build_library("cc", "-Wl,-z,noseparate-code,-z,norelro", "full");
    add_mini_debug_info("full", "stripped");
    struct random random = { 1 };
    size_t survivors = 0;

    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        AUTO(binary) *original = load(paths[i]);
        AUTO_BUFFER struct buffer bytes = { 0 };
        assert_int_equal(file_read_at(AT_FDCWD, paths[i], MIB, &bytes), 0);
        for (int round = 0; round < 1000; round++) {
            sweep(bytes.data, random_between(&random, 0, bytes.length), original);
            AUTO_FREE uint8_t *copy = must_copy(bytes.data, bytes.length);
            for (uint64_t left = random_between(&random, 1, 60); left > 0; left--)
                copy[random_between(&random, 0, bytes.length - 1)] = (uint8_t)random_between(&random, 0, 255);
            survivors += sweep(copy, bytes.length, NULL) > 0;
        }
    }
    assert_in_range(survivors, 1000, 1999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_only_what_a_symbol_covers),
        cmocka_unit_test(stripped_file_keeps_exported_names),
        cmocka_unit_test(mini_debug_info_adds_hidden_names),
        cmocka_unit_test(debug_file_is_verified_by_build_id),
        cmocka_unit_test(debug_file_is_verified_by_checksum),
        cmocka_unit_test(stubs_are_named_as_objdump_names_them),
        cmocka_unit_test(arm64_stubs_are_named),
        cmocka_unit_test(cxx_program_has_readable_names),
        cmocka_unit_test(libc_has_its_public_names),
        cmocka_unit_test(vdso_has_names),
        cmocka_unit_test(huge_claims_are_refused_or_bounded),
        cmocka_unit_test(damaged_files_cost_only_names),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
