/* Real ELF files, built by the machine's own tools in a folder that is the test's working directory. */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "worker/names/binary.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

DEFINE_AUTO(binary, binary_free)

static char built_folder[] = "/tmp/ociperf-names-XXXXXX";

static inline int shell_status(const char *command)
{
    return system(command); /* NOLINT(cert-env33-c): the tests' own commands */
}

#define SHELL(...)                                                                                           \
    do {                                                                                                     \
        AUTO_FREE char *command_ = must_format(__VA_ARGS__);                                                 \
        if (shell_status(command_) != 0)                                                                     \
            fail_msg("failed: %s", command_);                                                                \
    } while (0)

static inline void require_tool(const char *tool)
{
    char command[128];
    snprintf(command, sizeof command, "command -v %s >/dev/null", tool);
    if (shell_status(command) == 0)
        return;
    fprintf(stderr, "%s is not installed\n", tool);
    if (text_equal(getenv("CI") ?: "", "true"))
        fail();
    skip();
}

static inline int enter_folder(UNUSED void **state)
{
    return mkdtemp(built_folder) ? chdir(built_folder) : -1;
}

static inline int remove_folder(UNUSED void **state)
{
    SHELL("rm -r %s", built_folder);
    return 0;
}

static inline void write_bytes(const char *path, const void *bytes, size_t length)
{
    unlink(path);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(file_write_all(fd, bytes, length), 0);
}

static inline void write_text(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}

static inline int try_load(const char *path, struct binary **ret, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return binary_load(fd, ret, error);
}

static inline struct binary *load(const char *path)
{
    struct binary *binary = NULL;
    struct error error;
    if (try_load(path, &binary, &error) < 0)
        fail_msg("%s: %s", path, error.text);
    return binary;
}

struct extent {
    uint64_t start;
    uint64_t size;
};

/* The first line of a command's output, as one or two hexadecimal numbers. */
static inline struct extent extent_from(const char *command)
{
    SHELL("%s >extent", command);
    AUTO_BUFFER struct buffer text = { 0 };
    assert_int_equal(file_read_at(AT_FDCWD, "extent", MIB, &text), 0);
    char *rest;
    uint64_t start = strtoull(buffer_text(&text), &rest, 16);
    assert_int_not_equal(start, 0);
    return (struct extent){ start, strtoull(rest, NULL, 16) };
}

/* Where nm says that a symbol is. */
static inline struct extent nm(const char *path, const char *symbol)
{
    AUTO_FREE char *command = must_format("nm -S %s | awk '$NF == \"%s\"'", path, symbol);
    return extent_from(command);
}

static inline const char *name_at(struct binary *binary, uint64_t address)
{
    struct symbol symbol;
    return binary_symbol(binary, address, &symbol) ? symbol.name : "(none)";
}

static inline void assert_function(struct binary *binary, struct extent extent, const char *name)
{
    struct symbol symbol = { 0 };
    assert_string_equal(name_at(binary, extent.start), name);
    assert_true(binary_symbol(binary, extent.start + extent.size - 1, &symbol));
    assert_string_equal(symbol.name, name);
    assert_int_equal(symbol.start, extent.start);
}

/* Builds `path` from C with an exported function, a hidden one, aliases, and assembly with gaps. */
static inline void build_library(const char *compiler, const char *flags, const char *path)
{
    write_text("library.c",
               "int puts(const char *);\n"
               "static int hidden(void) { return puts(\"a\"); }\n"
               "int __inner_exported(void) { return hidden() + 1; }\n"
               "int exported(void) __attribute__((weak, alias(\"__inner_exported\")));\n"
               "static int own(void) __attribute__((used, alias(\"__inner_exported\")));\n"
               "__asm__(\".text; .balign 4; .type outer, %function; outer: .skip 16;\"\n"
               "  \".type inner, %function; inner: .skip 16; .size inner, 16; .skip 16; .size outer, 48;\"\n"
               "  \".skip 16; .type sizeless, %function; sizeless: .skip 16\");\n");
    SHELL("%s -shared -fPIC %s library.c -o %s", compiler, flags, path);
}

/* The recipe of GDB's manual. */
static inline void add_mini_debug_info(const char *full, const char *path)
{
    SHELL("objcopy --only-keep-debug %s mini.debug && objcopy -S -K hidden mini.debug mini && xz -f mini && "
          "objcopy -S --add-section .gnu_debugdata=mini.xz %s %s",
          full, full, path);
}
