/* Where each version keeps its frames. The numbers are offsetof() in the headers that CPython installs. */
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/languages/python.h"
#include "worker/languages/python/python.h"

#include <stddef.h>

#define MINOR_FIRST 9
#define MINOR_SELF_DESCRIBING 13
#define MINOR_LAST 15

/* Structs change until the first release candidate. */
#define LEVEL_CANDIDATE 0xc

/* The walker reads so much of a struct at most. */
#define STRUCT_BYTES_MAX 255

#define BEFORE_13                                                                                            \
    .thread_next = 8, .object_type = 8, .type_name = 24, .bytes_size = 16, .bytes_data = 32,                 \
    .text_length = 16, .text_state = 32
#define BEFORE_11                                                                                            \
    BEFORE_13, .interpreters = 32, .interpreter_threads = 8, .thread_frame = 24, .thread_id = 176,           \
               .frame_previous = 24, .frame_code = 32, .code_name = 112, .code_file = 104,                   \
               .code_first_line = 40, .code_lines = 120, .text_ascii = 48, .text_wide = 72

/* `interpreters` is an offset in _PyRuntime here. */
static const struct python_layout fixed_layouts[MINOR_SELF_DESCRIBING - MINOR_FIRST] = {
    { BEFORE_11, .frame_instruction = 104 },
    { BEFORE_11, .frame_instruction = 96 },
    { BEFORE_13, .interpreters = 40, .interpreter_threads = 16, .thread_frame = 56, .thread_id = 152,
      .cframe_frame = 8, .cframe_previous = 16, .frame_previous = 48, .frame_code = 32,
      .frame_instruction = 56, .frame_entry = 68, .code_name = 128, .code_file = 112, .code_first_line = 72,
      .code_lines = 136, .code_instructions = 184, .text_ascii = 48, .text_wide = 72 },
    { BEFORE_13, .interpreters = 40, .interpreter_threads = 72, .thread_frame = 56, .thread_id = 136,
      .cframe_frame = 0, .cframe_previous = 8, .frame_previous = 8, .frame_code = 0, .frame_instruction = 56,
      .frame_entry = 70, .code_name = 128, .code_file = 112, .code_first_line = 68, .code_lines = 136,
      .code_instructions = 192, .text_ascii = 40, .text_wide = 56 },
};

/* Later, _PyRuntime starts with _Py_DebugOffsets, whose own members move with each version. */
#define DEBUG_OFFSETS_BYTES 744
#define DEBUG_COOKIE "xdebugpy"
#define DEBUG_FREE_THREADED 16
#define DEBUG_INTERPRETERS 40

#define MEMBER(name) offsetof(struct python_layout, name)

static const struct {
    size_t member;
    uint16_t positions[MINOR_LAST - MINOR_SELF_DESCRIBING + 1]; /* 0 where a version lacks it */
} debug_offsets[] = {
    { MEMBER(interpreter_next), { 64, 64, 64 } },     { MEMBER(interpreter_threads), { 72, 72, 72 } },
    { MEMBER(thread_next), { 168, 192, 192 } },       { MEMBER(thread_id), { 192, 216, 240 } },
    { MEMBER(thread_frame), { 184, 208, 208 } },      { MEMBER(frame_previous), { 232, 256, 320 } },
    { MEMBER(frame_code), { 240, 264, 328 } },        { MEMBER(frame_instruction), { 248, 272, 336 } },
    { MEMBER(frame_entry), { 264, 288, 352 } },       { MEMBER(frame_copy), { 0, 304, 368 } },
    { MEMBER(code_file), { 280, 320, 384 } },         { MEMBER(code_name), { 296, 336, 400 } },
    { MEMBER(code_lines), { 304, 344, 408 } },        { MEMBER(code_first_line), { 312, 352, 416 } },
    { MEMBER(code_instructions), { 344, 384, 448 } }, { MEMBER(code_copies), { 0, 392, 456 } },
    { MEMBER(object_type), { 360, 408, 472 } },       { MEMBER(type_name), { 376, 424, 488 } },
    { MEMBER(bytes_size), { 520, 600, 696 } },        { MEMBER(bytes_data), { 528, 608, 704 } },
    { MEMBER(text_state), { 544, 624, 720 } },        { MEMBER(text_length), { 552, 632, 728 } },
    { MEMBER(text_ascii), { 560, 640, 736 } },
};

static int read_debug_offsets(int memory, uint64_t runtime, unsigned minor, struct python_layout *layout)
{
    uint64_t words[DEBUG_OFFSETS_BYTES / 8];
    if (!memory_read(memory, runtime, words, sizeof words) || memcmp(words, DEBUG_COOKIE, sizeof *words) != 0)
        return -EAGAIN;

    for (size_t i = 0; i < ARRAY_SIZE(debug_offsets); i++) {
        size_t position = debug_offsets[i].positions[minor - MINOR_SELF_DESCRIBING];
        uint16_t offset = position > 0 ? (uint16_t)words[position / 8] : 0;
        memcpy((char *)layout + debug_offsets[i].member, &offset, sizeof offset);
    }
    layout->interpreters = words[DEBUG_INTERPRETERS / 8];
    layout->text_wide = (uint16_t)(layout->text_ascii + 2 * sizeof(uint64_t));
    if (!words[DEBUG_FREE_THREADED / 8])
        layout->frame_copy = layout->code_copies = 0;
    else if (minor >= 14)
        layout->text_kind_bit = 8;
    return 0;
}

/* Py_Version came with 3.11. Before, each version has a function that the one before it lacks. */
static int find_minor(const struct exports *exports, int memory, struct error *error)
{
    uint64_t address = exports_find(exports, "Py_Version").address;
    if (!address && !exports_find(exports, "PyCMethod_New").address)
        return FAIL(error, -ENOTSUP, "this version is older than 3.%d", MINOR_FIRST);
    if (!address)
        return exports_find(exports, "Py_NewRef").address ? 10 : 9;

    uint64_t version = memory_number(memory, address, sizeof(uint32_t));
    int major = (int)(version >> 24), minor = (int)(version >> 16 & 0xff);
    bool is_early = (version >> 4 & 0xf) < LEVEL_CANDIDATE;
    if (version == 0)
        return -EAGAIN;
    if (major != 3 || minor < MINOR_FIRST || minor > MINOR_LAST || is_early)
        return FAIL(error, -ENOTSUP, "ociperf knows 3.%d to 3.%d, and this is %s%d.%d", MINOR_FIRST,
                    MINOR_LAST, is_early ? "an alpha or beta of " : "", major, minor);
    return minor;
}

int python_describe(struct interpreter *interpreter, const struct exports *exports, int memory,
                    struct error *error)
{
    int minor = find_minor(exports, memory, error);
    if (minor < 0)
        return minor;

    uint64_t runtime = exports_find(exports, "_PyRuntime").address;
    struct python_layout layout = { 0 };
    if (minor < MINOR_SELF_DESCRIBING)
        layout = fixed_layouts[minor - MINOR_FIRST];
    else if (read_debug_offsets(memory, runtime, (unsigned)minor, &layout) < 0)
        return -EAGAIN;

    /* Until the loader has relocated the file, this leads nowhere. */
    char name[sizeof "code"];
    layout.code_type_name = memory_number(
        memory, exports_find(exports, "PyCode_Type").address + layout.type_name, sizeof(uint64_t));
    if (!text_equal(memory_text(memory, layout.code_type_name, name, sizeof name), "code"))
        return -EAGAIN;

    int frame_end = 8 + MAX(MAX(MAX(layout.frame_previous, layout.frame_code), layout.frame_instruction),
                            MAX(layout.frame_entry, layout.frame_copy));
    int code_end = 8 + MAX(MAX(MAX(layout.code_name, layout.code_file), layout.code_lines),
                           MAX(layout.code_first_line, layout.code_copies));
    if (!runtime || MAX(frame_end, code_end) > STRUCT_BYTES_MAX)
        return FAIL(error, -ENOTSUP, "this build keeps its frames in an unknown way");
    layout.minor = (uint16_t)minor;
    layout.interpreters += runtime;
    layout.frame_end = (uint16_t)frame_end;
    layout.code_end = (uint16_t)code_end;
    layout.text_kind_bit = layout.text_kind_bit ?: 2;

    memcpy(interpreter->layout.details, &layout, sizeof layout);
    interpreter->evaluator = exports_find(exports, languages[LANGUAGE_PYTHON].symbol);
    interpreter->has_call_for_each = minor < 11;
    return 0;
}
