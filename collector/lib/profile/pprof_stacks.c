#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/profile/gzip.h"
#include "lib/profile/pprof.h"
#include "lib/profile/pprof_builder.h"
#include "lib/protocol/profile_part.h"

/* Two bytes of input can ask for a hundred, so unpacking has a budget: twice what a full profile takes. */
#define UNPACKED_MAX (128 * MIB)
#define ALLOCATION_OVERHEAD 16

#define PROCESS_LABEL "process"
#define PID_LABEL "pid"
#define LABELS_MAX 4

static const char *const cut_texts[CUT_CAUSE_COUNT] = {
    [CUT_UNKNOWN] = "true", [CUT_BY_SIZE] = "size", [CUT_BY_RULES] = "rules"
};

static void add_labels(struct pprof_builder *builder, Pprof__Sample *sample,
                       const struct profile_stack *stack)
{
    AUTO_FREE char *pid = must_format("%u", stack->pid);
    sample->labels[sample->n_labels++] = pprof_label(builder, PPROF_COMM_LABEL, stack->comm);
    if (stack->cut)
        sample->labels[sample->n_labels++] =
            pprof_label(builder, PPROF_CUT_LABEL, cut_texts[stack->cut_cause]);
    if (stack->process)
        sample->labels[sample->n_labels++] = pprof_label(builder, PROCESS_LABEL, stack->process);
    if (stack->pid > 0)
        sample->labels[sample->n_labels++] = pprof_label(builder, PID_LABEL, pid);
}

void pprof_write_stacks(const struct profile *profile, struct buffer *out)
{
    AUTO_FREE uint64_t *ids = NEW_ARRAY(uint64_t, profile_frame_count(profile));
    struct pprof_builder builder;
    pprof_builder_begin(&builder);
    pprof_set_weight_type(&builder, "weight", "count");

    for (size_t i = 0; i < profile_entry_count(profile); i++) {
        const struct profile_entry *entry = profile_entry_at(profile, i);
        Pprof__Sample *sample = pprof_add_sample(&builder, entry, entry->stack.depth, LABELS_MAX);
        for (size_t j = 0; j < entry->stack.depth; j++) {
            uint32_t frame = entry->stack.frames[j];
            if (ids[frame] == 0) {
                Pprof__Location *location = pprof_add_location(&builder, profile_frame_at(profile, frame), 1);
                location->is_inlined = profile_frame_at(profile, frame)->is_inlined;
                location->role = profile_frame_at(profile, frame)->role;
                ids[frame] = location->id;
            }
            sample->location_ids[sample->n_location_ids++] = ids[frame];
        }
        add_labels(&builder, sample, &entry->stack);
    }
    pprof_builder_finish(&builder, out);
}

static bool is_string(const Pprof__Profile *message, int64_t index)
{
    return (uint64_t)index < message->n_strings;
}

/* The writer numbers each list from 1, in order. */
static bool is_id(uint64_t id, size_t count)
{
    return id >= 1 && id <= count;
}

static bool location_is_sound(const Pprof__Profile *message, const Pprof__Location *location)
{
    if (!is_id(location->mapping_id, message->n_mappings) || location->n_lines > 1)
        return false;
    const Pprof__Mapping *mapping = message->mappings[location->mapping_id - 1];
    if (mapping->id != location->mapping_id || !is_string(message, mapping->file) ||
        !is_string(message, mapping->build_id))
        return false;
    if (location->n_lines == 0)
        return true;

    uint64_t id = location->lines[0]->function_id;
    return is_id(id, message->n_functions) && message->functions[id - 1]->id == id &&
           is_string(message, message->functions[id - 1]->name) &&
           is_string(message, message->functions[id - 1]->source) &&
           (uint64_t)location->lines[0]->line <= UINT32_MAX;
}

static bool sample_is_sound(const Pprof__Profile *message, const Pprof__Sample *sample)
{
    if (sample->n_values != 2 || sample->values[0] < 0 || sample->values[1] < 0 ||
        sample->n_location_ids > PROFILE_DEPTH_MAX)
        return false;
    for (size_t i = 0; i < sample->n_location_ids; i++)
        if (!is_id(sample->location_ids[i], message->n_locations))
            return false;
    for (size_t i = 0; i < sample->n_labels; i++)
        if (!is_string(message, sample->labels[i]->key) || !is_string(message, sample->labels[i]->text))
            return false;
    return true;
}

static bool is_sound(const Pprof__Profile *message)
{
    for (size_t i = 0; i < message->n_locations; i++)
        if (message->locations[i]->id != i + 1 || !location_is_sound(message, message->locations[i]))
            return false;
    for (size_t i = 0; i < message->n_samples; i++)
        if (!sample_is_sound(message, message->samples[i]))
            return false;
    return message->n_sample_types == 2;
}

static uint32_t read_location(const Pprof__Profile *message, const Pprof__Location *location,
                              struct profile *profile)
{
    const Pprof__Mapping *mapping = message->mappings[location->mapping_id - 1];
    struct profile_frame frame = { .file = message->strings[mapping->file],
                                   .build_id = message->strings[mapping->build_id],
                                   .offset = location->address,
                                   .role = location->role };
    if (location->n_lines > 0) {
        const Pprof__Function *function = message->functions[location->lines[0]->function_id - 1];
        frame.name = message->strings[function->name];
        frame.source = message->strings[function->source];
        frame.line = (uint32_t)location->lines[0]->line;
        frame.is_inlined = location->is_inlined;
    }
    return profile_number_frame(profile, &frame);
}

static void read_label(const char *key, const char *text, struct profile_stack *stack)
{
    if (text_equal(key, PPROF_COMM_LABEL)) {
        stack->comm = text;
    } else if (text_equal(key, PROCESS_LABEL)) {
        stack->process = text;
    } else if (text_equal(key, PID_LABEL)) {
        stack->pid = (uint32_t)strtoul(text, NULL, 10);
    } else if (text_equal(key, PPROF_CUT_LABEL)) {
        stack->cut = true;
        for (enum cut_cause cause = 0; cause < CUT_CAUSE_COUNT; cause++)
            if (text_equal(text, cut_texts[cause]))
                stack->cut_cause = cause;
    }
}

static void read_sample(const Pprof__Profile *message, const Pprof__Sample *sample, const uint32_t *numbers,
                        struct profile *profile)
{
    uint32_t frames[PROFILE_DEPTH_MAX];
    struct profile_stack stack = { .comm = "", .frames = frames, .depth = sample->n_location_ids };
    for (size_t i = 0; i < stack.depth; i++)
        frames[i] = numbers[sample->location_ids[i] - 1];
    for (size_t i = 0; i < sample->n_labels; i++)
        read_label(message->strings[sample->labels[i]->key], message->strings[sample->labels[i]->text],
                   &stack);
    profile_add(profile, &stack, sample->values[0], sample->values[1]);
}

static void *allocate_within(void *context, size_t size)
{
    size_t *budget = context;
    if (size > UNPACKED_MAX || size + ALLOCATION_OVERHEAD > *budget)
        return NULL;
    *budget -= size + ALLOCATION_OVERHEAD;
    return malloc(size);
}

static void release(UNUSED void *context, void *memory)
{
    free(memory);
}

int pprof_read_stacks(const void *bytes, size_t size, struct profile *profile, struct error *error)
{
    if (size == 0)
        return 0;

    AUTO_BUFFER struct buffer packed = { 0 };
    int r = gzip_expand(bytes, size, PROFILE_DATA_MAX, &packed);
    if (r == -EFBIG)
        return FAIL(error, r, "the stacks take more than %zu MiB", PROFILE_DATA_MAX / MIB);
    if (r < 0)
        return FAIL(error, r, "the stacks are cut short or damaged");

    size_t budget = UNPACKED_MAX;
    ProtobufCAllocator allocator = { allocate_within, release, &budget };
    Pprof__Profile *message = pprof__profile__unpack(&allocator, packed.length, (const uint8_t *)packed.data);
    if (!message || !is_sound(message)) {
        pprof__profile__free_unpacked(message, &allocator);
        return FAIL(error, -EBADMSG, "the stacks are not in the form that this version writes");
    }

    AUTO_FREE uint32_t *numbers = NEW_ARRAY(uint32_t, message->n_locations + 1);
    for (size_t i = 0; i < message->n_locations; i++)
        numbers[i] = read_location(message, message->locations[i], profile);
    for (size_t i = 0; i < message->n_samples; i++)
        read_sample(message, message->samples[i], numbers, profile);
    pprof__profile__free_unpacked(message, &allocator);
    return 0;
}
