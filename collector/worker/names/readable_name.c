#include "worker/names/readable_name.h"

#include "lib/base/macros.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

enum {
    MANGLED_MAX = 4096,
    /* libiberty refuses longer C++ symbols. Their tails are mostly parameters, which it is not asked for. */
    MANGLED_CXX_MAX = DEMANGLE_RECURSION_LIMIT / 2
};

struct output {
    char *text;
    size_t length;
    jmp_buf full;
};

typedef int demangler(const char *mangled, int options, demangle_callbackref callback, void *userdata);

static bool append(struct output *output, const char *piece, size_t length)
{
    size_t taken = MIN(length, SYMBOL_NAME_MAX - 1 - output->length);
    memcpy(output->text + output->length, piece, taken);
    output->length += taken;
    output->text[output->length] = '\0';
    if (taken == length)
        return true;

    size_t cut = SYMBOL_NAME_MAX - sizeof "...";
    for (int back = 0; back < 3 && (output->text[cut] & 0xc0) == 0x80; back++)
        cut--;
    memcpy(output->text + cut, "...", sizeof "...");
    return false;
}

/* Back references let a short symbol stand for gigabytes, and a demangler has no other way to be stopped. */
static void append_or_stop(const char *piece, size_t length, void *userdata)
{
    struct output *output = userdata;
    if (length > 0 && !append(output, piece, length))
        longjmp(output->full, 1);
}

static bool demangle_with(demangler *demangle, const char *mangled, struct output *output)
{
    output->length = 0;
    if (setjmp(output->full) != 0)
        return true;
    return demangle(mangled, DMGL_NO_OPTS, append_or_stop, output) && output->length > 0;
}

static bool demangle_any(const char *symbol, size_t length, struct output *output)
{
    char mangled[MANGLED_MAX + 1];
    memcpy(mangled, symbol, length);
    mangled[length] = '\0';

    /* Rust's older symbols are valid C++ too, so it goes first. */
    if (demangle_with(rust_demangle_callback, mangled, output))
        return true;
    mangled[MIN(length, MANGLED_CXX_MAX)] = '\0';
    return demangle_with(cplus_demangle_v3_callback, mangled, output);
}

/* Go's names may hold an @ too, but after a dot or a slash. */
static size_t length_without_version(const char *symbol)
{
    size_t length = strnlen(symbol, MANGLED_MAX);
    const char *at = memchr(symbol, '@', length);
    if (!at || at == symbol)
        return length;
    size_t before = (size_t)(at - symbol);
    return memchr(symbol, '.', before) || memchr(symbol, '/', before) ? length : before;
}

void readable_name(const char *symbol, char out[SYMBOL_NAME_MAX])
{
    struct output output = { .text = out };
    size_t length = length_without_version(symbol);
    if (symbol[0] == '_' && demangle_any(symbol, length, &output))
        return;
    output.length = 0;
    append(&output, symbol, length);
}
