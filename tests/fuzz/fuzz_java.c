/* A JVM's memory, with its tables of structs, and a chain of its frames. */
#include "support/languages.h"

/* The memory starts with these, of 8 bytes each. */
static const char *const variables[] = {
    "gHotSpotVMStructs",
    "gHotSpotVMStructEntryArrayStride",
    "gHotSpotVMStructEntryTypeNameOffset",
    "gHotSpotVMStructEntryFieldNameOffset",
    "gHotSpotVMStructEntryOffsetOffset",
    "gHotSpotVMStructEntryAddressOffset",
    "gHotSpotVMTypes",
    "gHotSpotVMTypeEntryArrayStride",
    "gHotSpotVMTypeEntryTypeNameOffset",
    "gHotSpotVMTypeEntrySizeOffset",
};

bool fuzz_input(const char *bytes, size_t size)
{
    struct cursor input = cursor_make(bytes, size);
    int memory = take_memory(&input);
    CHECK(ftruncate(memory, (off_t)(MEMORY_START + (size | 0xfff) + 1)) == 0); /* whole pages */

    struct exports exports = { 0 };
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
        exports_add(&exports, variables[i], (struct export){ MEMORY_START + 8 * i, 8 });

    /* The first try only finds what tells that the JVM has started. */
    struct interpreter interpreter = { .layout.language = LANGUAGE_JAVA };
    struct error error;
    CHECK(readers_describe(&interpreter, &exports, memory, &error) == -EAGAIN);
    int r = readers_describe(&interpreter, &exports, memory, &error);
    exports_release(&exports);
    AUTO_FREE void *facts = interpreter.facts;
    return r != -EAGAIN && succeeded(r, &error) && check_chain(&interpreter, memory, input);
}
