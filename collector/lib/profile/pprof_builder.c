#include "lib/profile/pprof_builder.h"

#include "lib/base/memory.h"
#include "lib/profile/gzip.h"

/* Zeroed, and freed with the builder. */
static void *allocate(struct pprof_builder *builder, size_t count, size_t size)
{
    return *ARRAY_APPEND(builder->allocations, builder->allocation_count) = must_calloc(count, size);
}

static void *new_message(struct pprof_builder *builder, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = allocate(builder, 1, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

void pprof_builder_begin(struct pprof_builder *builder)
{
    *builder = (struct pprof_builder){ 0 };
    pprof__profile__init(&builder->message);
    pprof_string(builder, "");
}

void pprof_builder_finish(struct pprof_builder *builder, struct buffer *out)
{
    Pprof__Profile *message = &builder->message;
    AUTO_FREE uint8_t *packed = must_calloc(pprof__profile__get_packed_size(message), 1);
    size_t size = pprof__profile__pack(message, packed);

    for (size_t i = 0; i < builder->allocation_count; i++)
        free(builder->allocations[i]);
    free(builder->allocations);
    free(message->samples);
    free(message->mappings);
    free(message->locations);
    free(message->functions);
    free(message->strings);
    free(message->comments);
    table_release(&builder->strings, NULL);
    table_release(&builder->mappings, NULL);
    table_release(&builder->functions, NULL);
    table_release(&builder->labels, NULL);
    gzip_compress(packed, size, out);
}

int64_t pprof_string(struct pprof_builder *builder, const char *text)
{
    Pprof__Profile *message = &builder->message;
    size_t size = strlen(text) + 1;
    uintptr_t count = (uintptr_t)table_get(&builder->strings, text, size);
    if (count == 0) {
        count = message->n_strings + 1;
        table_put(&builder->strings, text, size, (void *)count);
        *ARRAY_APPEND(message->strings, message->n_strings) =
            (char *)table_own_key(&builder->strings, text, size);
    }
    return (int64_t)count - 1;
}

Pprof__ValueType *pprof_value_type(struct pprof_builder *builder, const char *type, const char *unit)
{
    Pprof__ValueType *value_type = new_message(builder, &pprof__value_type__descriptor);
    value_type->type = pprof_string(builder, type);
    value_type->unit = pprof_string(builder, unit);
    return value_type;
}

Pprof__Label *pprof_label(struct pprof_builder *builder, const char *key, const char *text)
{
    const int64_t pair[] = { pprof_string(builder, key), pprof_string(builder, text) };
    Pprof__Label *label = table_get(&builder->labels, pair, sizeof pair);
    if (!label) {
        label = new_message(builder, &pprof__label__descriptor);
        label->key = pair[0];
        label->text = pair[1];
        table_put(&builder->labels, pair, sizeof pair, label);
    }
    return label;
}

void pprof_set_weight_type(struct pprof_builder *builder, const char *type, const char *unit)
{
    Pprof__Profile *message = &builder->message;
    message->n_sample_types = 2;
    message->sample_types = allocate(builder, message->n_sample_types, sizeof(Pprof__ValueType *));
    message->sample_types[0] = pprof_value_type(builder, "samples", "count");
    message->sample_types[1] = pprof_value_type(builder, type, unit);
}

static Pprof__Mapping *mapping_of(struct pprof_builder *builder, const struct profile_frame *frame)
{
    Pprof__Profile *message = &builder->message;
    const int64_t pair[] = { pprof_string(builder, frame->file), pprof_string(builder, frame->build_id) };
    Pprof__Mapping *mapping = table_get(&builder->mappings, pair, sizeof pair);
    if (!mapping) {
        mapping = new_message(builder, &pprof__mapping__descriptor);
        mapping->file = pair[0];
        mapping->build_id = pair[1];
        /* Else pprof would take names from the file that has the same path on the reader's machine. */
        mapping->has_functions = true;
        *ARRAY_APPEND(message->mappings, message->n_mappings) = mapping;
        mapping->id = message->n_mappings;
        table_put(&builder->mappings, pair, sizeof pair, mapping);
    }
    mapping->memory_limit = MAX(mapping->memory_limit, frame->offset + 1);
    return mapping;
}

static Pprof__Line *line_of(struct pprof_builder *builder, const struct profile_frame *frame)
{
    Pprof__Profile *message = &builder->message;
    const int64_t pair[] = { pprof_string(builder, frame->name), pprof_string(builder, frame->source ?: "") };
    Pprof__Function *function = table_get(&builder->functions, pair, sizeof pair);
    if (!function) {
        function = new_message(builder, &pprof__function__descriptor);
        *ARRAY_APPEND(message->functions, message->n_functions) = function;
        function->id = message->n_functions;
        function->name = pair[0];
        function->source = pair[1];
        table_put(&builder->functions, pair, sizeof pair, function);
    }
    Pprof__Line *line = new_message(builder, &pprof__line__descriptor);
    line->function_id = function->id;
    line->line = frame->line;
    return line;
}

Pprof__Location *pprof_add_location(struct pprof_builder *builder, const struct profile_frame *frames,
                                    size_t count)
{
    Pprof__Profile *message = &builder->message;
    Pprof__Mapping *mapping = mapping_of(builder, &frames[count - 1]);
    Pprof__Location *location = new_message(builder, &pprof__location__descriptor);
    *ARRAY_APPEND(message->locations, message->n_locations) = location;
    location->id = message->n_locations;
    location->mapping_id = mapping->id;
    location->address = frames[count - 1].offset;
    location->lines = allocate(builder, count, sizeof(Pprof__Line *));
    for (size_t i = 0; i < count; i++) {
        if (frames[i].name)
            location->lines[location->n_lines++] = line_of(builder, &frames[i]);
        if (frames[i].source)
            mapping->has_sources = mapping->has_lines = mapping->has_inlined_frames = true;
    }
    return location;
}

Pprof__Sample *pprof_add_sample(struct pprof_builder *builder, const struct profile_entry *entry,
                                size_t locations_max, size_t labels_max)
{
    Pprof__Sample *sample = new_message(builder, &pprof__sample__descriptor);
    sample->location_ids = allocate(builder, locations_max, sizeof(uint64_t));
    sample->labels = allocate(builder, labels_max, sizeof(Pprof__Label *));
    sample->n_values = 2;
    sample->values = allocate(builder, sample->n_values, sizeof(int64_t));
    sample->values[0] = (int64_t)entry->samples;
    sample->values[1] = (int64_t)entry->weight;
    return *ARRAY_APPEND(builder->message.samples, builder->message.n_samples) = sample;
}
