#include "lib/samples/record.h"

#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>

size_t record_payload_size(const struct record *record)
{
    if (record->type != RECORD_SAMPLE)
        return record->text ? strlen(record->text) + 1 : 0;
    const struct record_sample *sample = &record->sample;
    return sample->registers.size + sample->kernel_frames.size + sample->stack.size + sample->chain.size;
}

void record_point_at(struct record *record, const void *payload)
{
    struct record_sample *sample = &record->sample;
    if (record->type != RECORD_SAMPLE) {
        record->text = record->text ? payload : NULL;
    } else if (record_payload_size(record) > 0) {
        sample->registers.bytes = payload;
        sample->kernel_frames.bytes = (const char *)payload + sample->registers.size;
        sample->stack.bytes = (const char *)sample->kernel_frames.bytes + sample->kernel_frames.size;
        sample->chain.bytes = (const char *)sample->stack.bytes + sample->stack.size;
    }
}

static void *copy_span(void *to, struct span span)
{
    return span.size > 0 ? mempcpy(to, span.bytes, span.size) : to;
}

void record_copy(struct record *copy, void *payload, const struct record *record)
{
    const struct record_sample *sample = &record->sample;
    if (record->type == RECORD_SAMPLE) {
        void *rest = copy_span(copy_span(payload, sample->registers), sample->kernel_frames);
        copy_span(copy_span(rest, sample->stack), sample->chain);
    } else {
        copy_span(payload, (struct span){ record->text, record_payload_size(record) });
    }
    *copy = *record;
    record_point_at(copy, payload);
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
struct record record_of_maps_line(char *line, uint64_t time)
{
    struct record_mmap area = { .start = strtoull(line, &line, 16) };
    area.length = strtoull(line + (*line == '-'), &line, 16) - area.start;
    line += strspn(line, " ");
    area.offset = strtoull(line + strcspn(line, " "), &line, 16);
    area.file.major = (uint32_t)strtoul(line, &line, 16);
    area.file.minor = (uint32_t)strtoul(line + (*line == ':'), &line, 16);
    area.file.inode = strtoull(line, &line, 10);
    return (struct record){
        .type = RECORD_MMAP, .synthesized = true, .time = time, .text = line + strspn(line, " "), .mmap = area
    };
}

bool record_has_kernel_address(const struct record *record)
{
    return record->sample.in_kernel || (int64_t)record->sample.ip < 0;
}

bool record_maps_anonymous_memory(const struct record *record)
{
    const char *path = record->text;
    return !*path || text_equal(path, "//anon") || text_after(path, "/dev/zero") ||
           text_after(path, "/anon_hugepage");
}
