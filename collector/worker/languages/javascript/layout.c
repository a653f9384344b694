/* Where V8 keeps its frames: by the v8dbg_ symbols that it has for debuggers, and else by its version. */
#include "lib/base/memory.h"
#include "lib/languages/javascript.h"
#include "worker/languages/javascript/javascript.h"
#include "worker/unwinding/architecture.h"

#include <elf.h>
#include <fnmatch.h>
#include <stddef.h>
#include <stdio.h>

#define KNOWN_NODES "18, 20, 22, 24, 25 and 26"

/* From an isolate's current context to its outermost entry frame, in ThreadLocalTop. */
#define CONTEXT_TO_ENTRY_FRAME 136

#define UNTIL_11 .bytecode_positions = 32, .code_data = 16, .code_positions = 24, .position_flag_bits = 1
#define FROM_12 .bytecode_positions = 24, .code_data = 8, .code_positions = 16
#define V8_14                                                                                                \
    344, -16,                                                                                                \
    {                                                                                                        \
        FROM_12, .isolate_fast_fp = 304, .isolate_fast_pc = 296, .isolate_builtins = 88,                     \
                 .position_flag_bits = 2                                                                     \
    }

/* What the symbols leave out. The isolate's offsets are those of v8-internal.h and ThreadLocalTop. */
static const struct version {
    uint32_t major, minor;
    uint16_t context; /* in the isolate; 0 if it depends on the build */
    int16_t context_to_exit_frame;
    struct javascript_layout layout;
} versions[] = {
    { 10,
      2,
      0,
      104,
      { UNTIL_11, .isolate_fast_fp = 256, .isolate_fast_pc = 264, .isolate_builtins = 64, .data_literals = 2,
        .data_id = 5, .data_shared = 6, .data_inlinings = 7 } },
    { 11,
      3,
      280,
      104,
      { UNTIL_11, .isolate_fast_fp = 232, .isolate_fast_pc = 240, .isolate_builtins = 72, .code_flags = 48,
        .code_size = 56 } },
    { 12,
      4,
      288,
      -16,
      { FROM_12, .isolate_fast_fp = 240, .isolate_fast_pc = 248, .isolate_builtins = 80,
        .position_flag_bits = 1 } },
    { 13,
      6,
      336,
      -16,
      { FROM_12, .isolate_fast_fp = 296, .isolate_fast_pc = 288, .isolate_builtins = 88,
        .position_flag_bits = 1 } },
    { 14, 1, V8_14 },
    { 14, 6, V8_14 },
};

#define MEMBER(name) offsetof(struct javascript_layout, name)

/* A member may have several symbols, since these are named after types that change. */
static const struct {
    size_t member;
    const char *symbol;
} members[] = {
    { MEMBER(function_shared), "class_JSFunction__shared__SharedFunctionInfo" },
    { MEMBER(shared_name), "class_SharedFunctionInfo__name_or_scope_info__Object" },
    { MEMBER(shared_name), "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_" },
    { MEMBER(shared_name), "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_" },
    { MEMBER(shared_script), "class_SharedFunctionInfo__script_or_debug_info__HeapObject" },
    { MEMBER(shared_script), "class_SharedFunctionInfo__script__Tagged_HeapObject_" },
    { MEMBER(shared_flags), "class_SharedFunctionInfo__flags__int" },
    { MEMBER(scope_variables), "scopeinfo_idx_first_vars" },
    { MEMBER(bytecode_data), "class_BytecodeArray__data__uintptr_t" },
    { MEMBER(stream_header), "class_Code__instruction_start__uintptr_t" },
    { MEMBER(stream_header), "class_InstructionStream__instruction_start__uintptr_t" },
    { MEMBER(code_flags), "class_Code__flags__uint32_t" },
    { MEMBER(code_size), "class_Code__instruction_size__int" },
    { MEMBER(data_literals), "DeoptimizationDataLiteralArrayIndex" },
    { MEMBER(data_id), "DeoptimizationDataOptimizationIdIndex" },
    { MEMBER(data_shared), "DeoptimizationDataSharedFunctionInfoIndex" },
    { MEMBER(data_shared), "DeoptimizationDataWrappedSharedFunctionInfoIndex" },
    { MEMBER(data_inlinings), "DeoptimizationDataInliningPositionsIndex" },
    { MEMBER(type_map), "type_Map__MAP_TYPE" },
    { MEMBER(type_function), "type_JSFunction__JS_FUNCTION_TYPE" },
    { MEMBER(type_first_context), "FirstContextType" },
    { MEMBER(type_last_context), "LastContextType" },
    { MEMBER(type_shared), "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE" },
    { MEMBER(type_scope), "type_ScopeInfo__SCOPE_INFO_TYPE" },
    { MEMBER(type_script), "type_Script__SCRIPT_TYPE" },
    { MEMBER(type_debug_info), "type_DebugInfo__DEBUG_INFO_TYPE" },
    { MEMBER(type_bytecode), "type_BytecodeArray__BYTECODE_ARRAY_TYPE" },
    { MEMBER(type_code), "type_Code__CODE_TYPE" },
    { MEMBER(kind_baseline), "CodeKindBaseline" },
};

/* A build with compressed pointers has other values. */
static const struct {
    int32_t value;
    const char *symbol;
} constants[] = {
    { 31, "SmiShiftSize" },
    { -8, "off_fp_context" },
    { -16, "off_fp_function" },
    { -32, "off_fp_bytecode_array" },
    { -40, "off_fp_bytecode_offset" },
    { V8_MAP_TYPE, "class_Map__instance_type__uint16_t" },
    { V8_ARRAY_DATA, "class_FixedArray__data__uintptr_t" },
    { V8_STRING_DATA, "class_SeqOneByteString__chars__char" },
    { V8_SCRIPT_NAME, "class_Script__name__Object" },
    { V8_CODE_KIND_MASK, "CodeKindFieldMask" },
};

static const char *const exit_frames[] = {
    "frametype_ExitFrame",
    "frametype_BuiltinExitFrame",
    "frametype_WasmExitFrame",
    "frametype_ApiCallbackExitFrame",
    "frametype_ApiAccessorExitFrame",
    "frametype_ApiConstructExitFrame",
    "frametype_ApiNamedAccessorExitFrame",
    "frametype_ApiIndexedAccessorExitFrame",
};

struct symbols {
    const struct exports *exports;
    int memory;
};

/* Leaves `to` alone if the build has no such symbol. */
static void read_symbol(const struct symbols *symbols, const char *name, void *to, size_t size)
{
    uint64_t address = exports_find(symbols->exports, name).address;
    if (address)
        memory_read(symbols->memory, address, to, size);
}

/* 0 if the build has no such symbol. */
static int32_t debug_value(const struct symbols *symbols, const char *name)
{
    char whole[128];
    int32_t value = 0;
    snprintf(whole, sizeof whole, "v8dbg_%s", name);
    read_symbol(symbols, whole, &value, sizeof value);
    return value;
}

/* Isolate::InContext() does nothing but compare the context with 0, so its first load shows where that is. */
static uint16_t find_context(const struct symbols *symbols)
{
    uint8_t code[32] = { 0 };
    read_symbol(symbols, "_ZN2v87Isolate9InContextEv", code, sizeof code);
    for (size_t i = 0; i + 8 <= sizeof code; i += ELF_MACHINE == EM_AARCH64 ? 4 : 1) {
        uint32_t word;
        memcpy(&word, code + i, sizeof word);
        if (ELF_MACHINE == EM_AARCH64 && (word & 0xffc003e0) == 0xf9400000) /* ldr xN, [x0, #offset] */
            return (uint16_t)((word >> 10 & 0xfff) * sizeof(uint64_t));
        if (ELF_MACHINE == EM_X86_64 && (word & 0xffffff) == 0xbf8348) /* cmpq $0, offset(%rdi) */
            return (uint16_t)(code[i + 3] | code[i + 4] << 8);
    }
    return 0;
}

/* Gives false if a part is missing, or is not as the walker expects it. */
static bool read_layout(const struct symbols *symbols, const struct version *version,
                        struct javascript_layout *layout)
{
    *layout = version->layout;
    uint16_t context = version->context ?: find_context(symbols);
    layout->isolate_entry_frame = (uint16_t)(context + CONTEXT_TO_ENTRY_FRAME);
    layout->isolate_exit_frame = (uint16_t)(context + version->context_to_exit_frame);
    layout->text = symbols->exports->code.address;
    layout->text_size = symbols->exports->code.size;
    layout->type_stream = (uint16_t)debug_value(symbols, "type_InstructionStream__INSTRUCTION_STREAM_TYPE");
    layout->type_wrapper =
        (uint16_t)debug_value(symbols, "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE");

    for (size_t i = 0; i < ARRAY_SIZE(exit_frames); i++)
        layout->exit_frames |= UINT64_C(1) << (debug_value(symbols, exit_frames[i]) & 63) & ~UINT64_C(1);
    for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
        uint16_t value = (uint16_t)debug_value(symbols, members[i].symbol);
        if (value > 0)
            memcpy((char *)layout + members[i].member, &value, sizeof value);
    }

    bool is_known = context > 0;
    for (size_t i = 0; i < ARRAY_SIZE(members); i++)
        is_known &= memcmp((char *)layout + members[i].member, &(uint16_t){ 0 }, sizeof(uint16_t)) != 0;
    for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
        is_known &= debug_value(symbols, constants[i].symbol) == constants[i].value;
    return is_known;
}

static struct bytecode_sizes *read_bytecode_sizes(const struct exports *exports, int memory)
{
    struct export table = exports_find(exports, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE");
    struct bytecode_sizes *sizes = NEW(struct bytecode_sizes);
    if (table.size <= sizeof sizes->sizes && memory_read(memory, table.address, sizes->sizes, table.size))
        sizes->count = table.size / 3;
    return sizes;
}

/* Until the loader has mapped and relocated the file, its symbols lead to other bytes. */
static bool is_loaded(const struct symbols *symbols)
{
    char text[64];
    uint64_t address = 0;
    read_symbol(symbols, "_ZN2v88internal7Version15version_string_E", &address, sizeof address);
    memory_text(symbols->memory, address, text, sizeof text);
    return fnmatch("[1-9]*.[0-9]*.[0-9]*", text, 0) == 0;
}

int javascript_describe(struct interpreter *interpreter, const struct exports *exports, int memory,
                        struct error *error)
{
    struct symbols symbols = { exports, memory };
    if (!is_loaded(&symbols))
        return -EAGAIN;

    uint32_t major = 0, minor = 0;
    read_symbol(&symbols, "_ZN2v88internal7Version6major_E", &major, sizeof major);
    read_symbol(&symbols, "_ZN2v88internal7Version6minor_E", &minor, sizeof minor);

    const struct version *version = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
        if (versions[i].major == major && versions[i].minor == minor)
            version = &versions[i];
    struct javascript_layout layout;
    bool is_known = version && read_layout(&symbols, version, &layout);

    if (!version)
        return FAIL(error, -ENOTSUP, "ociperf knows Node " KNOWN_NODES ", and this one has V8 %u.%u", major,
                    minor);
    if (!is_known)
        return FAIL(error, -ENOTSUP, "this build of Node keeps its frames in an unknown way");

    memcpy(interpreter->layout.details, &layout, sizeof layout);
    interpreter->facts = read_bytecode_sizes(exports, memory);
    return 0;
}
