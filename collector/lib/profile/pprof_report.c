#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/profile/functions.h"
#include "lib/profile/pprof.h"
#include "lib/profile/pprof_builder.h"
#include "lib/profile/quality.h"

struct writer {
    struct pprof_builder builder;
    const struct profile *profile;
    const struct functions *functions;
    struct table locations; /* by the numbers of their frames */
    uint64_t cut_id;
    const struct profile_report *report;
};

static void add_comment(struct pprof_builder *builder, const char *prefix, const char *text)
{
    AUTO_FREE char *line = must_format("%s: %s", prefix, text);
    AUTO_FREE char *printable = text_printable_copy(line);
    *ARRAY_APPEND(builder->message.comments, builder->message.n_comments) = pprof_string(builder, printable);
}

static Pprof__Label *printable_label(struct pprof_builder *builder, const char *key, const char *text)
{
    AUTO_FREE char *printable_key = text_printable_copy(key);
    AUTO_FREE char *printable_text = text_printable_copy(text);
    return pprof_label(builder, printable_key, printable_text);
}

/* Time goes by the names of Go's CPU profiles, which Parca and Pyroscope know. */
static void describe(struct pprof_builder *builder, const struct profile_report *report)
{
    Pprof__Profile *message = &builder->message;
    AUTO_FREE char *type = text_printable_copy(report->is_off_cpu    ? "off_cpu"
                                               : report->weighs_time ? "cpu"
                                                                     : report->event);
    const char *unit = report->weighs_time ? "nanoseconds" : "count";
    uint64_t samples = profile_samples(report->profile);

    pprof_set_weight_type(builder, type, unit);
    message->period_type = pprof_value_type(builder, type, unit);
    /* The mean, so that samples × period is the weight even after an opening burst. */
    if (samples > 0)
        message->period = (int64_t)(profile_weight(report->profile) / samples);
    else
        message->period = report->weighs_time ? (int64_t)(SECOND / report->most_frequency) : 1;
    message->time_nanos = (int64_t)report->from;
    message->duration_nanos = (int64_t)(report->until - report->from);

    AUTO_QUALITY struct profile_quality quality = profile_quality_of(report);
    add_comment(builder, profile_report_title(report), quality.summary);
    for (size_t i = 0; i < report->warnings.count; i++)
        add_comment(builder, "warning", report->warnings.texts[i]);
    for (size_t i = 0; i < quality.hints.count; i++)
        add_comment(builder, "hint", quality.hints.texts[i]);
}

/* `numbers` are inlined frames, and then the one that holds them. */
static uint64_t location_of(struct writer *writer, const uint32_t *numbers, size_t count)
{
    Pprof__Location *location = table_get(&writer->locations, numbers, count * sizeof *numbers);
    if (location)
        return location->id;

    AUTO_FREE struct profile_frame *frames = NEW_ARRAY(struct profile_frame, count);
    AUTO_FREE char *build_id =
        text_printable_copy(profile_frame_at(writer->profile, numbers[count - 1])->build_id);
    for (size_t i = 0; i < count; i++) {
        const struct function *function = &writer->functions->items[writer->functions->of_frame[numbers[i]]];
        frames[i] = *profile_frame_at(writer->profile, numbers[i]);
        frames[i].name = function->name;
        frames[i].file = function->file;
        frames[i].build_id = build_id;
        frames[i].source = frames[i].source ? text_printable_copy(frames[i].source) : NULL;
    }
    location = pprof_add_location(&writer->builder, frames, count);
    table_put(&writer->locations, numbers, count * sizeof *numbers, location);
    for (size_t i = 0; i < count; i++)
        free((char *)frames[i].source);
    return location->id;
}

/* pprof takes the first mapping for the program's. */
static void put_program_first(struct writer *writer)
{
    uint32_t best = 0;
    uint64_t best_total = 0;
    for (uint32_t i = 0; i < profile_frame_count(writer->profile); i++) {
        const struct function *function = &writer->functions->items[writer->functions->of_frame[i]];
        if (function->total > best_total && file_is_program(function->file)) {
            best = i;
            best_total = function->total;
        }
    }
    if (best_total > 0)
        location_of(writer, &best, 1);
}

static void add_sample(struct writer *writer, const struct profile_entry *entry)
{
    static const struct profile_frame cut = { .name = CUT_STACK_NAME, .file = "[unknown]", .build_id = "" };
    struct pprof_builder *builder = &writer->builder;
    json_object *labels = profile_report_labels_of(writer->report, &entry->stack) ?: writer->report->labels;
    Pprof__Sample *sample = pprof_add_sample(builder, entry, entry->stack.depth + 1,
                                             (size_t)json_object_object_length(labels) + 1);

    for (size_t first = 0, last = 0; last < entry->stack.depth; last++) {
        if (last + 1 < entry->stack.depth &&
            profile_frame_at(writer->profile, entry->stack.frames[last])->is_inlined)
            continue;
        sample->location_ids[sample->n_location_ids++] =
            location_of(writer, &entry->stack.frames[first], last + 1 - first);
        first = last + 1;
    }
    if (entry->stack.cut) {
        writer->cut_id = writer->cut_id ?: pprof_add_location(builder, &cut, 1)->id;
        sample->location_ids[sample->n_location_ids++] = writer->cut_id;
    }
    sample->labels[sample->n_labels++] = printable_label(builder, PPROF_COMM_LABEL, entry->stack.comm);
    json_object_object_foreach(labels, key, value) {
        sample->labels[sample->n_labels++] = printable_label(builder, key, json_object_get_string(value));
    }
}

void pprof_write_report(const struct profile_report *report, struct buffer *out)
{
    AUTO(functions) *functions = functions_new(report->profile, false);
    struct writer writer = { .profile = report->profile, .functions = functions, .report = report };

    pprof_builder_begin(&writer.builder);
    describe(&writer.builder, report);
    put_program_first(&writer);
    for (size_t i = 0; i < profile_entry_count(report->profile); i++)
        add_sample(&writer, profile_entry_at(report->profile, i));
    pprof_builder_finish(&writer.builder, out);
    table_release(&writer.locations, NULL);
}
