/* Where a JVM keeps its code, its methods and its threads, by its own tables. */
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "worker/languages/java/java.h"
#include "worker/languages/java/tables.h"

#include <stddef.h>

#define KNOWN_VERSIONS "11, 17, 21 and 25"
#define VERSION_WITH_VIRTUAL_THREADS 21

struct description {
    struct java_layout layout;
    struct java_facts facts;
};

#define WALKER(name) .member = offsetof(struct description, layout.name)
#define READER(name) .member = offsetof(struct description, facts.name)

static const struct {
    size_t member;
    const char *names[2];  /* the first that the tables have */
    uint16_t from, before; /* the versions that need it; 0 for no limit */
} members[] = {
    { WALKER(list_length), { "ThreadsList::_length" }, .from = 17 },
    { WALKER(list_threads), { "ThreadsList::_threads" }, .from = 17 },
    { WALKER(thread_next), { "JavaThread::_next" }, .before = 17 },
    { WALKER(thread_end), { "JavaThread::_terminated" } },
    { WALKER(thread_stack_base), { "JavaThread::_stack_base" } },
    { WALKER(thread_stack_size), { "JavaThread::_stack_size" } },
    { WALKER(thread_state), { "JavaThread::_thread_state" } },
    { WALKER(thread_anchor), { "JavaThread::_anchor" } },
    { WALKER(thread_deoptimized), { "JavaThread::_vframe_array_head" } },
    { WALKER(anchor_sp), { "JavaFrameAnchor::_last_Java_sp" } },
    { WALKER(anchor_pc), { "JavaFrameAnchor::_last_Java_pc" } },
    { WALKER(anchor_fp), { "JavaFrameAnchor::_last_Java_fp" } },
    { WALKER(wrapper_anchor), { "JavaCallWrapper::_anchor" } },
    { WALKER(block_used), { "HeapBlock::Header::_used" } },
    { WALKER(block_size), { "HeapBlock" } },
    { WALKER(blob_name), { "CodeBlob::_name" } },
    { WALKER(blob_header_size), { "CodeBlob::_header_size" } },
    { WALKER(blob_frame_size), { "CodeBlob::_frame_size" } },
    { WALKER(blob_frame_complete), { "CodeBlob::_frame_complete_offset" } },
    { WALKER(blob_code), { "CodeBlob::_code_begin", "CodeBlob::_code_offset" } },
    { WALKER(blob_maps), { "CodeBlob::_oop_maps" } },
    { WALKER(nmethod_id), { "nmethod::_compile_id" } },
    { WALKER(nmethod_method), { "CompiledMethod::_method", "nmethod::_method" } },
    { WALKER(nmethod_entry), { "nmethod::_verified_entry_point", "nmethod::_verified_entry_offset" } },
    { WALKER(nmethod_osr_entry), { "nmethod::_osr_entry_point" } },
    { WALKER(nmethod_entry_bci), { "nmethod::_entry_bci" } },
    { WALKER(nmethod_deopt), { "CompiledMethod::_deopt_handler_begin", "nmethod::_deopt_handler_offset" } },
    { WALKER(nmethod_deopt_handle),
      { "CompiledMethod::_deopt_mh_handler_begin", "nmethod::_deopt_mh_handler_offset" } },
    { WALKER(nmethod_original_pc), { "nmethod::_orig_pc_offset" } },
    { WALKER(nmethod_size), { "nmethod" } },
    { WALKER(method_const), { "Method::_constMethod" } },
    { WALKER(const_pool), { "ConstMethod::_constants" } },
    { WALKER(const_name), { "ConstMethod::_name_index" } },
    { WALKER(const_code_size), { "ConstMethod::_code_size" } },
    { WALKER(const_size), { "ConstMethod" } },
    { WALKER(pool_class), { "ConstantPool::_pool_holder" } },
    { WALKER(pool_size), { "ConstantPool" } },
    { WALKER(class_name), { "Klass::_name" } },
    { WALKER(symbol_length), { "Symbol::_length" } },
    { WALKER(symbol_text), { "Symbol::_body" } },
    { READER(const_flags), { "ConstMethod::_flags", "ConstMethod::_flags._flags" } },
    { READER(const_whole_size), { "ConstMethod::_constMethod_size" } },
    { READER(has_lines_flag),
      { "ConstMethod::_has_linenumber_table", "ConstMethodFlags::_misc_has_linenumber_table" } },
    { READER(class_source), { "InstanceKlass::_source_file_name_index" }, .before = 17 },
    { READER(pool_source), { "ConstantPool::_source_file_name_index" }, .from = 17 },
    { READER(nmethod_state), { "nmethod::_state" } },
    { READER(nmethod_scopes), { "CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset" } },
    { READER(nmethod_pcs), { "nmethod::_scopes_pcs_offset" } },
    { READER(nmethod_metadata), { "nmethod::_metadata_offset" }, .before = JAVA_WITH_OFFSETS },
    { READER(nmethod_dependencies), { "nmethod::_dependencies_offset" }, .before = JAVA_WITH_OFFSETS },
    { READER(nmethod_data), { "nmethod::_immutable_data" }, .from = JAVA_WITH_OFFSETS },
    { READER(nmethod_data_size), { "nmethod::_immutable_data_size" }, .from = JAVA_WITH_OFFSETS },
    { READER(blob_data), { "CodeBlob::_mutable_data" }, .from = JAVA_WITH_OFFSETS },
    { READER(blob_data_size), { "CodeBlob::_mutable_data_size" }, .from = JAVA_WITH_OFFSETS },
    { READER(blob_relocation_size), { "CodeBlob::_relocation_size" }, .from = JAVA_WITH_OFFSETS },
    { READER(pc_offset), { "PcDesc::_pc_offset" } },
    { READER(pc_scope), { "PcDesc::_scope_decode_offset" } },
    { READER(pc_size), { "PcDesc" } },
};

struct jvm {
    struct exports tables;
    int memory;
    const char *missing; /* the first name that the tables lacked */
};

static void jvm_release(struct jvm *jvm)
{
    exports_release(&jvm->tables);
}

static uint64_t find_either(struct jvm *jvm, const char *name, const char *other)
{
    struct export found = exports_find(&jvm->tables, name);
    if (!found.size && other)
        found = exports_find(&jvm->tables, other);
    if (!found.size && !jvm->missing)
        jvm->missing = name;
    return found.address;
}

static uint64_t find(struct jvm *jvm, const char *name)
{
    return find_either(jvm, name, NULL);
}

/* Of the struct at `base`; 0 for a static member. */
static uint64_t pointer(struct jvm *jvm, uint64_t base, const char *name)
{
    return memory_number(jvm->memory, base + find(jvm, name), sizeof(uint64_t));
}

static uint32_t number(const struct jvm *jvm, uint64_t address)
{
    return (uint32_t)memory_number(jvm->memory, address, sizeof(uint32_t));
}

static bool read_heaps(struct jvm *jvm, struct java_layout *layout)
{
    uint64_t list = pointer(jvm, 0, "CodeCache::_heaps"),
             heaps = pointer(jvm, list, "GrowableArray<int>::_data");
    uint32_t count =
        number(jvm, list + find_either(jvm, "GrowableArrayBase::_len", "GenericGrowableArray::_len"));

    for (size_t i = 0; i < MIN(count, JAVA_HEAPS_MAX); i++) {
        uint64_t heap = memory_number(jvm->memory, heaps + i * sizeof heap, sizeof heap);
        uint64_t space = heap + find(jvm, "CodeHeap::_memory"), map = heap + find(jvm, "CodeHeap::_segmap");
        uint64_t start = pointer(jvm, space, "VirtualSpace::_low_boundary");
        layout->heaps[i] =
            (struct java_heap){ start, pointer(jvm, space, "VirtualSpace::_high_boundary") - start,
                                pointer(jvm, map, "VirtualSpace::_low_boundary") };
        layout->segment_bits = (uint16_t)number(jvm, heap + find(jvm, "CodeHeap::_log2_segment_size"));
    }
    return count > 0 && count <= JAVA_HEAPS_MAX;
}

static int read_description(struct jvm *jvm, struct description *ret, struct error *error)
{
    struct java_layout *layout = &ret->layout;

    /* Up to Java 8, HotSpot had version numbers of its own. */
    if (!exports_find(&jvm->tables, "CodeCache::_heaps").size)
        return FAIL(error, -ENOTSUP, "ociperf knows Java " KNOWN_VERSIONS ", and this is 8 or older");
    uint32_t version = number(jvm, find(jvm, "Abstract_VM_Version::_vm_major_version"));
    if (version != 11 && version != 17 && version != 21 && version != 25)
        return FAIL(error, -ENOTSUP, "ociperf knows Java " KNOWN_VERSIONS ", and this is %u", version);
    layout->version = (uint16_t)version;

    for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
        if (version < members[i].from || version >= (members[i].before ?: UINT16_MAX))
            continue;
        uint16_t offset = (uint16_t)find_either(jvm, members[i].names[0], members[i].names[1]);
        memcpy((char *)ret + members[i].member, &offset, sizeof offset);
    }

    uint64_t queue = pointer(jvm, 0, "AbstractInterpreter::_code");
    layout->interpreter = pointer(jvm, queue, "StubQueue::_stub_buffer");
    layout->interpreter_size = queue + find(jvm, "StubQueue::_buffer_limit");
    layout->call_return = pointer(jvm, 0, "StubRoutines::_call_stub_return_address");
    layout->threads =
        find(jvm, layout->thread_next ? "Threads::_thread_list" : "ThreadsSMRSupport::_java_thread_list");
    if (version >= VERSION_WITH_VIRTUAL_THREADS) {
        uint64_t base = find_either(jvm, "CompressedOops::_base", "CompressedOops::_narrow_oop._base");
        uint64_t bits = find_either(jvm, "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift");
        layout->objects = memory_number(jvm->memory, base, sizeof base);
        layout->object_bits = (uint16_t)number(jvm, bits);
    }
    bool has_heaps = read_heaps(jvm, layout);
    if (jvm->missing)
        return FAIL(error, -ENOTSUP, "this build of Java %u does not describe %s", version, jvm->missing);
    if (!has_heaps || MAX(layout->nmethod_size, layout->const_size) > JAVA_STRUCT_MAX)
        return FAIL(error, -ENOTSUP, "this build keeps its frames in an unknown way");

    /* 11 does not describe them. */
    ret->facts.archive_start = pointer(jvm, 0, "MetaspaceObj::_shared_metaspace_base");
    ret->facts.archive_end = pointer(jvm, 0, "MetaspaceObj::_shared_metaspace_top");
    return layout->interpreter && layout->call_return ? 0 : -EAGAIN;
}

int java_describe(struct interpreter *interpreter, const struct exports *exports, int memory,
                  struct error *error)
{
    if (!exports_find(exports, "gHotSpotVMStructs").address)
        return FAIL(error, -ENOTSUP, "ociperf knows only HotSpot, and this is another JVM");
    if (!interpreter->facts)
        interpreter->facts = NEW(struct java_facts);
    struct java_facts *facts = interpreter->facts;

    /* The tables are filled in while the file is loaded. They are read again only once the JVM has started.
     */
    bool has_started = memory_number(memory, facts->interpreter_queue, sizeof(uint64_t));
    if (facts->interpreter_queue && !has_started)
        return -EAGAIN;
    __attribute__((cleanup(jvm_release))) struct jvm jvm = { .memory = memory };
    java_tables_read(&jvm.tables, exports, memory);
    facts->interpreter_queue = exports_find(&jvm.tables, "AbstractInterpreter::_code").address;
    if (!has_started)
        return -EAGAIN;

    struct description description = { .facts = *facts };
    int r = read_description(&jvm, &description, error);
    if (r < 0)
        return r;
    *facts = description.facts;
    memcpy(interpreter->layout.details, &description.layout, sizeof description.layout);
    return 0;
}
