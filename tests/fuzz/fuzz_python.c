/* A Python process's memory, and a chain of its frames. */
#include "support/languages.h"

bool fuzz_input(const char *bytes, size_t size)
{
    struct cursor input = cursor_make(bytes, size);
    int memory = take_memory(&input);

    /* The memory starts with the version. Those before 3.11 are known by their functions. */
    uint64_t minor = memory_number(memory, MEMORY_START + 2, 1);
    struct exports exports = { 0 };
    exports_add(&exports, minor > 10 ? "Py_Version" : "PyCMethod_New", (struct export){ MEMORY_START, 4 });
    exports_add(&exports, "PyCode_Type", (struct export){ MEMORY_START, 32 });
    exports_add(&exports, "_PyRuntime", (struct export){ MEMORY_START + 40, 8 });
    if (minor == 10)
        exports_add(&exports, "Py_NewRef", (struct export){ MEMORY_START, 4 });

    struct interpreter interpreter = { .layout.language = LANGUAGE_PYTHON };
    struct error error;
    int r = readers_describe(&interpreter, &exports, memory, &error);
    exports_release(&exports);
    return r != -EAGAIN && succeeded(r, &error) && check_chain(&interpreter, memory, input);
}
