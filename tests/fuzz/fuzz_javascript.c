/* A Node process's memory, the symbols that lead into it, and a chain of its frames. */
#include "support/languages.h"

bool fuzz_input(const char *bytes, size_t size)
{
    struct cursor input = cursor_make(bytes, size);
    int memory = take_memory(&input);

    /* Each has a name and a size, and lies just after the one before it. An empty name ends them. */
    struct exports exports = { 0 };
    struct export export = { MEMORY_START, 0 };
    for (const char *name; (name = cursor_string(&input)) && *name;) {
        export = (struct export){ export.address + export.size, cursor_u8(&input) };
        exports_add(&exports, name, export);
    }

    struct interpreter interpreter = { .layout.language = LANGUAGE_JAVASCRIPT };
    struct error error;
    int r = readers_describe(&interpreter, &exports, memory, &error);
    exports_release(&exports);
    bool has_name = r != -EAGAIN && succeeded(r, &error) && check_chain(&interpreter, memory, input);
    free(interpreter.facts);
    return has_name;
}
