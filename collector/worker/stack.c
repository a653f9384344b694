#include "worker/stack.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "worker/fetch.h"
#include "worker/language_frames.h"
#include "worker/late_names.h"
#include "worker/pending_stacks.h"
#include "worker/sleeps.h"
#include "worker/unwinding/unwind.h"

#include <linux/perf_event.h>

#define KERNEL_DEPTH_MAX 128
#define CACHED_FRAMES_BITS 12

/* A native frame may have one for its missing caller. */
#define WALK_DEPTH_MAX (KERNEL_DEPTH_MAX + 2 * UNWIND_DEPTH_MAX + LANGUAGE_FRAMES_MAX)

/* What is worth a warning: this many samples, beyond this part of all. */
#define FLAWS_MIN 10
#define FLAWS_DIVISOR 20

/* Far above those of the modules. */
#define KERNEL_SERIAL UINT64_MAX

/* The frames of the addresses that were named last. */
struct frame_cache {
    struct cached_frame {
        uint64_t module_serial;
        uint64_t offset;
        uint32_t number;
        const struct lookup *lookup;
    } frames[1 << CACHED_FRAMES_BITS];
};

struct walk {
    struct session *session;
    struct process *process;
    const struct worker_record *sample;
    struct language_frames own;
    uint32_t frames[WALK_DEPTH_MAX];
    const struct lookup *lookups[WALK_DEPTH_MAX];
    size_t depth;
};

static struct cached_frame *cache_slot(struct session *session, uint64_t module_serial, uint64_t offset)
{
    if (!session->frames)
        session->frames = NEW(struct frame_cache);
    uint64_t hash = (offset + (module_serial << 32)) * UINT64_C(0x9e3779b97f4a7c15);
    return &session->frames->frames[hash >> (64 - CACHED_FRAMES_BITS)];
}

static uint32_t number_frame(const struct walk *walk, const char *name, const char *file, uint64_t offset)
{
    return profile_number_frame(walk->session->profile,
                                &(struct profile_frame){ .name = name, .file = file, .offset = offset });
}

/* Its address stays out of the profile, as that would show where the kernel lies. */
static uint32_t kernel_frame(const struct walk *walk, uint64_t address)
{
    struct running_kernel *kernel = &walk->session->worker->kernel;
    struct cached_frame *slot = cache_slot(walk->session, KERNEL_SERIAL, address);
    if (slot->module_serial == KERNEL_SERIAL && slot->offset == address)
        return slot->number;

    struct symbol symbol;
    bool named = running_kernel_find(kernel, address, walk->sample->record.time, &symbol);
    if (kernel->is_read && !kernel->symbols && !walk->session->warned_of_kernel) {
        walk->session->warned_of_kernel = true;
        session_warn(walk->session, "kernel frames have no names: /proc/kallsyms hides its addresses; set "
                                    "kernel.kptr_restrict to 1 or less");
    }

    uint32_t number = number_frame(walk, named ? symbol.name : NULL, PROFILE_KERNEL_FILE, 0);
    if (named && kernel_symbols_are_fixed_at(kernel->symbols, address))
        *slot = (struct cached_frame){ KERNEL_SERIAL, address, number, NULL };
    return number;
}

/* The user's part of the kernel's walk starts with its mark and the sampled address. */
static struct pointer_chain user_chain(const struct record_sample *sample)
{
    const uint64_t *addresses = sample->kernel_frames.bytes;
    size_t count = sample->kernel_frames.size / sizeof *addresses;
    for (size_t i = 0; i + 2 < count; i++)
        if (addresses[i] == PERF_CONTEXT_USER)
            return (struct pointer_chain){ addresses + i + 2, count - i - 2 };
    return (struct pointer_chain){ 0 };
}

static void add_kernel_frames(struct walk *walk)
{
    const struct record_sample *sample = &walk->sample->record.sample;
    const uint64_t *addresses = sample->kernel_frames.bytes;
    for (size_t i = 0; i < sample->kernel_frames.size / sizeof *addresses && walk->depth < KERNEL_DEPTH_MAX;
         i++) {
        if (addresses[i] == PERF_CONTEXT_USER)
            break;
        if (addresses[i] < PERF_CONTEXT_MAX) {
            uint32_t frame = kernel_frame(walk, addresses[i] - (walk->depth > 0));
            walk->frames[walk->depth++] = frame;
        }
    }
    if (walk->sample->sleeper_turns > 0 && *walk->sample->record.text)
        walk->frames[walk->depth++] = number_frame(walk, walk->sample->record.text, PROFILE_KERNEL_FILE, 0);
    if (walk->depth == 0 && sample->in_kernel)
        walk->frames[walk->depth++] = kernel_frame(walk, sample->ip);
}

static struct binary *binary_of(const struct walk *walk, const struct module *module)
{
    if (module && module->is_vdso)
        return walk->sample->record.sample.is_32_bit ? NULL : walk->session->worker->vdso;
    return module && module->cached ? module->cached->binary : NULL;
}

static uint32_t file_frame(const struct walk *walk, const struct module *module, uint64_t offset,
                           const struct lookup **ret_lookup)
{
    /* Lines within an interpreter are not worth reading once its language's frames are known. */
    struct binary *binary = binary_of(walk, module);
    enum language_id language = binary ? binary_language(binary) : LANGUAGE_NONE;
    bool skips_lines = language != LANGUAGE_NONE && walk->own.count > 0;
    uint64_t serial = 2 * module->serial + skips_lines;

    struct cached_frame *slot = cache_slot(walk->session, serial, offset);
    bool is_cached = !walk->sample->record.sample.is_32_bit || !module->is_vdso;
    if (is_cached && slot->module_serial == serial && slot->offset == offset) {
        *ret_lookup = slot->lookup;
        return slot->number;
    }

    struct profile_frame frame = { .file = module->path,
                                   .build_id = binary ? binary_build_id(binary) : "",
                                   .offset = offset };
    struct symbol symbol;
    uint64_t address;
    bool has_address = binary && binary_address(binary, offset, &address);
    if (has_address && binary_symbol(binary, address, &symbol)) {
        frame.name = symbol.name;
        frame.offset = offset - (address - symbol.start);
    }
    frame.role = language_role_of(language, frame.name);
    uint32_t number = profile_number_frame(walk->session->profile, &frame);
    if (has_address && module->debug_source > 0 && !skips_lines)
        *ret_lookup = symbolizer_link_look_up(walk->session, module, address, number);
    if (is_cached && module->state == MODULE_SETTLED)
        *slot = (struct cached_frame){ serial, offset, number, *ret_lookup };
    return number;
}

/* With -X perf, Python calls each function through a stub that has its name. */
static uint32_t jit_frame(const struct walk *walk, const char *name)
{
    struct profile_frame frame = { .name = name,
                                   .file = "[jit]",
                                   .role = text_after(name, "py::") ? ROLE_SCAFFOLDING : ROLE_PLAIN };
    return profile_number_frame(walk->session->profile, &frame);
}

static uint32_t user_frame(const struct walk *walk, uint64_t address, const struct lookup **ret_lookup)
{
    const struct mapping *mapping = process_find_mapping(walk->process, address);
    const struct jit_names *jit = &walk->process->jit;
    struct symbol symbol;

    if (!mapping)
        return number_frame(walk, NULL, "[unknown]", 0);
    if (!binary_of(walk, mapping->module) && jit->map && jit_map_symbol(jit->map, address, &symbol))
        return jit_frame(walk, symbol.name);
    if (!module_unless_generated(mapping->module))
        return late_names_frame(walk->session, walk->process, walk->sample, address);
    return file_frame(walk, mapping->module, mapping->offset + (address - mapping->start), ret_lookup);
}

static enum code_status find_code(uint64_t address, struct code *ret, void *userdata)
{
    const struct walk *walk = userdata;
    const struct mapping *mapping = process_find_mapping(walk->process, address);
    *ret = (struct code){ 0 };
    if (!mapping)
        return CODE_UNMAPPED;
    if (mapping->module && mapping->module->state != MODULE_SETTLED &&
        fetch_module(walk->session, walk->process, mapping))
        return CODE_PENDING;

    const struct binary *binary = binary_of(walk, mapping->module);
    if (!binary && walk->process->jit.fresh_until < walk->sample->record.time &&
        fetch_jit_map(walk->session, walk->process, walk->sample->thread.own_pid))
        return CODE_PENDING;
    if (binary && binary_address(binary, mapping->offset + (address - mapping->start), &ret->address)) {
        ret->rules = binary_frame_rules(binary);
        ret->is_entry = binary_is_entry(binary, ret->address);
    }
    bool is_file = module_unless_generated(mapping->module);
    ret->is_unread = is_file && !binary;
    ret->keeps_frame_pointers =
        !is_file || mapping->module->is_vdso || (binary && binary_is_go_at(binary, ret->address));
    ret->is_interpreter = !is_file || (binary && binary_language(binary) != LANGUAGE_NONE);
    ret->resume_points = walk->own.resume_points;
    ret->resume_count = walk->own.resume_count;
    return CODE_MAPPED;
}

static enum unwind_end unwind_user(struct walk *walk, struct unwound *unwound)
{
    const struct record_sample *sample = &walk->sample->record.sample;
    const uint64_t *registers = sample->registers.bytes;
    unwound->depth = 0;
    unwound->floors[0] = 0;
    unwound->may_lack_caller[0] = unwound->is_interpreter[0] = false;
    unwound->ends_in_cgo = unwound->overran = false;
    walk->process->in_exec &= sample->in_kernel;

    /* A task has no user stack while its memory is being replaced, or once it has been let go. */
    if (sample->registers.size == 0 || walk->process->is_runtime || walk->sample->record.pid <= 0 ||
        (sample->in_kernel && sample->stack.size == 0) ||
        (walk->process->in_exec && !process_find_mapping(walk->process, registers[USER_REGISTER_IP])))
        return UNWIND_WHOLE;
    if (!sample->is_32_bit)
        return unwind(registers, sample->stack.bytes, sample->stack.size, user_chain(sample), find_code, walk,
                      unwound);

    unwound->addresses[unwound->depth++] = registers[USER_REGISTER_IP];
    return find_code(unwound->addresses[0], &(struct code){ 0 }, walk) == CODE_PENDING ? UNWIND_PENDING
                                                                                       : UNWIND_CUT;
}

static enum cut_cause why_cut(struct walk *walk, const struct unwound *unwound)
{
    const struct record_sample *sample = &walk->sample->record.sample;
    struct code code = { 0 };
    if (unwound->depth == 0 || unwound->depth == UNWIND_DEPTH_MAX || sample->is_32_bit)
        return CUT_UNKNOWN;
    if (unwound->overran && sample->fills_copy)
        return CUT_BY_SIZE;
    bool lacks_rules = find_code(unwound->addresses[unwound->depth - 1], &code, walk) == CODE_MAPPED &&
                       !code.is_unread && !(code.rules && frame_rules_cover(code.rules, code.address));
    return lacks_rules ? CUT_BY_RULES : CUT_UNKNOWN;
}

/* True once, when the flaw has become common. Any program has a few, as in start-up code and signal handlers.
 */
static bool count_flaw(const struct session *session, uint64_t *count)
{
    if (*count == UINT64_MAX || ++*count <= FLAWS_MIN + profile_samples(session->profile) / FLAWS_DIVISOR)
        return false;
    *count = UINT64_MAX;
    return true;
}

static bool generates_code(const struct process *process)
{
    for (size_t i = 0; i < process->mapping_count; i++)
        if (!process->mappings[i].module && process->mappings[i].start <= INT64_MAX) /* not [vsyscall] */
            return true;
    return false;
}

/* No flag helps Go, or a JIT's runtime, whose file has generated code too. */
static void warn_of_missing_caller(const struct walk *walk, uint64_t address)
{
    const struct mapping *mapping = process_find_mapping(walk->process, address);
    struct module *module = mapping ? mapping->module : NULL;
    if (!module || !module->cached ||
        !binary_address(module->cached->binary, mapping->offset + (address - mapping->start), &address) ||
        binary_is_go_at(module->cached->binary, address) ||
        !count_flaw(walk->session, &module->missing_callers) || generates_code(walk->process))
        return;
    session_warn(walk->session,
                 "callers may be missing, since code in %.200s has no unwind rules: build it with "
                 "-fasynchronous-unwind-tables, or add its debug file",
                 module->path);
}

static void add_mark(struct walk *walk, const char *name)
{
    walk->frames[walk->depth++] = profile_number_frame(
        walk->session->profile,
        &(struct profile_frame){ .name = name, .file = "[unknown]", .role = ROLE_RUNTIME });
}

static void add_native_frame(struct walk *walk, const struct unwound *unwound, size_t i)
{
    uint32_t frame = user_frame(walk, unwound->addresses[i], &walk->lookups[walk->depth]);
    walk->frames[walk->depth++] = frame;
    if (unwound->may_lack_caller[i] && i + 1 < unwound->depth) {
        add_mark(walk, "[caller may be missing]");
        warn_of_missing_caller(walk, unwound->addresses[i]);
    }
}

/* Where the frame ends on the stack. The last one's is unknown, but generated code is the language's own. */
static uint64_t ceiling_of(const struct walk *walk, const struct unwound *unwound, size_t i)
{
    if (i + 1 < unwound->depth)
        return unwound->floors[i + 1];
    const struct mapping *mapping = process_find_mapping(walk->process, unwound->addresses[i]);
    return mapping && !module_unless_generated(mapping->module) ? UINT64_MAX : 0;
}

/* A language's frames take the place of the native frame that runs them. */
static void add_user_frames(struct walk *walk, const struct unwound *unwound, bool is_whole)
{
    const struct language_frames *own = &walk->own;
    size_t next = 0;
    for (size_t i = 0; i < unwound->depth; i++) {
        uint64_t ceiling = next < own->count ? ceiling_of(walk, unwound, i) : 0;
        if (next == own->count || own->places[next] >= ceiling || !unwound->is_interpreter[i])
            add_native_frame(walk, unwound, i);
        while (next < own->count && own->places[next] < ceiling)
            walk->frames[walk->depth++] = own->numbers[next++];
        if (next > 0 && next == own->count && !own->chain.is_whole)
            return;
    }
    if (own->count > 0 && !is_whole)
        add_mark(walk, "[native frames missing]");
    while (next < own->count)
        walk->frames[walk->depth++] = own->numbers[next++];

    if (unwound->ends_in_cgo && count_flaw(walk->session, &walk->session->cuts_in_cgo)) {
        session_warn(walk->session,
                     "C code without frame pointers hides its Go callers: build with CGO_CFLAGS='-O2 -g "
                     "-fno-omit-frame-pointer', and its C libraries likewise");
    }
}

bool stack_add(struct session *session, struct process *process, const struct worker_record *sample,
               struct span chain)
{
    struct walk walk;
    walk.session = session;
    walk.process = process;
    walk.sample = sample;
    walk.depth = 0;
    language_frames_read(&walk.own, chain, session->profile);

    struct unwound unwound;
    enum unwind_end end = unwind_user(&walk, &unwound);
    if (end != UNWIND_PENDING && language_frames_refute(&walk.own, &unwound))
        end = unwind_user(&walk, &unwound);
    if (end == UNWIND_PENDING)
        return false;

    memset(walk.lookups, 0, sizeof walk.lookups);
    add_kernel_frames(&walk);
    language_frames_place(&walk.own, &unwound, end == UNWIND_WHOLE);
    add_user_frames(&walk, &unwound, end == UNWIND_WHOLE);
    if (walk.own.count > 0)
        end = walk.own.chain.is_whole ? UNWIND_WHOLE : UNWIND_CUT;
    if (process->is_runtime)
        walk.frames[walk.depth++] = number_frame(&walk, "[container runtime]", "[runtime]", 0);
    if (walk.depth == 0) {
        walk.frames[walk.depth++] = number_frame(&walk, NULL, "[unknown]", 0);
        end = UNWIND_CUT;
    }

    struct profile_stack stack = { sample->thread.has_name ? sample->thread.name : "[unknown]",
                                   walk.frames,
                                   walk.depth,
                                   end == UNWIND_CUT,
                                   end == UNWIND_CUT && walk.own.count == 0 ? why_cut(&walk, &unwound)
                                                                            : CUT_UNKNOWN,
                                   sample->process_name,
                                   (uint32_t)sample->thread.own_pid,
                                   NULL };
    if (session->is_off_cpu)
        sleeps_hold(session, sample->record.tid, stack, walk.lookups);
    else
        pending_stacks_add(session, &stack, walk.lookups, sample->record.sample.period);
    return true;
}
