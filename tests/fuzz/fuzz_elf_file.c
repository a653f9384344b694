/* A container's program: its symbols, its rules for unwinding, and what it exports as an interpreter. */
#include "support/fuzz.h"
#include "worker/languages/exports.h"
#include "worker/names/binary.h"

#include <sys/mman.h>

#define STACK 0x7000
#define STEPS_MAX 64

static void check_step(struct frame_rules *rules, uint64_t address, const struct stack_copy *stack)
{
    struct frame frame = { 0 }, caller = { 0 };
    for (unsigned i = 0; i < FRAME_REGISTERS; i++)
        frame_set(&frame, i, STACK + 8 * i);
    enum step step = frame_rules_step(rules, address, stack, &frame, &caller);
    CHECK((step != STEP_NO_RULE) == frame_rules_cover(rules, address));
    CHECK(step != STEP_TAKEN || (caller.known >> REGISTER_PC & caller.known >> REGISTER_SP & 1));
}

/* The same bytes serve as the stack. Gives whether any address has a name. */
static bool check_addresses(struct binary *binary, const char *bytes, size_t size)
{
    const struct stack_copy stack = { STACK, (const unsigned char *)bytes, size, NULL };
    struct frame_rules *rules = binary_frame_rules(binary);
    size_t steps = 0;
    for (uint64_t offset = 0; offset < size && steps < STEPS_MAX; offset += 4) {
        uint64_t address;
        struct symbol symbol;
        if (!binary_address(binary, offset, &address) || !binary_symbol(binary, address, &symbol))
            continue;
        CHECK(symbol.start <= address && strlen(symbol.name) < SYMBOL_NAME_MAX);
        steps++;
        if (rules)
            check_step(rules, address, &stack);
    }
    return steps > 0;
}

static void check_debug_file(struct binary *binary, int fd)
{
    char *paths[DEBUG_PATHS_MAX];
    for (size_t i = binary_debug_paths(binary, "/bin/program", paths); i-- > 0; free(paths[i]))
        CHECK(paths[i][0] == '/' && !strstr(paths[i], "/../"));

    struct error error = { "" };
    CHECK(succeeded(binary_add_debug_file(binary, fd, &error), &error) == binary_has_debug_file(binary));
}

static void check_exports(int fd, const struct language *language)
{
    struct exports exports = { 0 };
    struct error error = { "" };
    int r = exports_read(&exports, fd, &(struct record_mmap){ .start = 0x400000 }, language, &error);
    CHECK(r == -ENOENT || !succeeded(r, &error) || exports_find(&exports, language->symbol).address);
    exports_release(&exports);
}

bool fuzz_input(const char *bytes, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("file", MFD_CLOEXEC);
    CHECK(write(fd, bytes, size) == (ssize_t)size);
    struct binary *binary;
    struct error error = { "" };
    if (!succeeded(binary_load(fd, &binary, &error), &error))
        return false;

    if (binary_language(binary) != LANGUAGE_NONE)
        check_exports(fd, &languages[binary_language(binary)]);
    check_debug_file(binary, fd);
    bool has_names = check_addresses(binary, bytes, size);
    binary_free(binary);
    return has_names;
}
