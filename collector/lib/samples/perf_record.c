#include "lib/samples/perf_record.h"

#include <limits.h>
#include <sys/mman.h>
#include <time.h>

#define ADD(out, type, ...) buffer_add(out, (type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }))

void perf_record_describe(struct perf_event_attr *attr)
{
    attr->size = PERF_DATA_ATTR_SIZE;
    attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
                        PERF_SAMPLE_PERIOD | PERF_SAMPLE_CGROUP;
    attr->sample_id_all = attr->use_clockid = true;
    attr->clockid = CLOCK_MONOTONIC;
    attr->comm = attr->comm_exec = attr->task = attr->namespaces = attr->cgroup = true;
    attr->mmap = attr->mmap2 = true;
}

static void add_text(struct buffer *out, const char *text)
{
    size_t length = strnlen(text, PATH_MAX - 1);
    buffer_add(out, text, length);
    buffer_add(out, &(uint64_t){ 0 }, sizeof(uint64_t) - length % sizeof(uint64_t));
}

static void add_sample_id(struct buffer *out, const struct record *record)
{
    ADD(out, pid_t, record->pid, record->tid);
    ADD(out, uint64_t, record->time);
    ADD(out, uint32_t, record->cpu, 0);
}

/* Gives the header's `misc`. */
static uint16_t add_mapping(struct buffer *out, const struct record *record)
{
    const struct record_mmap *area = &record->mmap;
    const struct file_identity *file = &area->file;
    uint16_t misc = (int64_t)area->start < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;

    ADD(out, pid_t, record->pid, record->tid);
    ADD(out, uint64_t, area->start, area->length, area->offset);
    if (file->build_id_size > 0) {
        misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
        uint8_t id[BUILD_ID_MAX] = { 0 };
        memcpy(id, file->build_id, file->build_id_size);
        ADD(out, uint8_t, file->build_id_size, 0, 0, 0);
        buffer_add(out, id, sizeof id);
    } else {
        ADD(out, uint32_t, file->major, file->minor);
        ADD(out, uint64_t, file->inode, file->generation);
    }
    ADD(out, uint32_t, PROT_READ | PROT_EXEC, MAP_PRIVATE);
    add_text(out, record->text);
    return misc;
}

static struct perf_event_header add_body(struct buffer *out, const struct record *record)
{
    struct perf_event_header header = { 0 };
    switch (record->type) {
    case RECORD_SAMPLE:
        header.type = PERF_RECORD_SAMPLE;
        header.misc = record->sample.in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
        ADD(out, uint64_t, record->sample.ip);
        add_sample_id(out, record);
        ADD(out, uint64_t, record->sample.period, record->sample.cgroup_id);
        return header;
    case RECORD_NAMESPACES:
        header.type = PERF_RECORD_NAMESPACES;
        ADD(out, pid_t, record->pid, record->tid);
        ADD(out, uint64_t, NAMESPACE_KINDS);
        buffer_add(out, record->namespaces.pairs, sizeof record->namespaces.pairs);
        break;
    case RECORD_CGROUP:
        header.type = PERF_RECORD_CGROUP;
        ADD(out, uint64_t, record->cgroup_id);
        add_text(out, record->text);
        break;
    case RECORD_FORK:
    case RECORD_EXIT:
        header.type = record->type == RECORD_FORK ? PERF_RECORD_FORK : PERF_RECORD_EXIT;
        ADD(out, pid_t, record->pid, record->parent.pid, record->tid, record->parent.tid);
        ADD(out, uint64_t, record->time);
        break;
    case RECORD_COMM:
        header.type = PERF_RECORD_COMM;
        header.misc = record->is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0;
        ADD(out, pid_t, record->pid, record->tid);
        add_text(out, record->text);
        break;
    case RECORD_MMAP:
        header.type = PERF_RECORD_MMAP2;
        header.misc = add_mapping(out, record);
        break;
    default:
        return header;
    }
    add_sample_id(out, record);
    return header;
}

static size_t begin(struct buffer *out)
{
    buffer_add(out, &(struct perf_event_header){ 0 }, sizeof(struct perf_event_header));
    return out->length - sizeof(struct perf_event_header);
}

static void end(struct buffer *out, size_t start, struct perf_event_header header)
{
    header.size = (uint16_t)(out->length - start);
    memcpy(out->data + start, &header, sizeof header);
}

void perf_record_add(struct buffer *out, const struct record *record)
{
    size_t start = begin(out);
    struct perf_event_header header = add_body(out, record);
    if (header.type)
        end(out, start, header);
    else
        buffer_truncate(out, start);
}

static void add_loss(struct buffer *out, uint32_t type, uint64_t time, uint64_t count)
{
    if (count == 0)
        return;
    size_t start = begin(out);
    if (type == PERF_RECORD_LOST)
        ADD(out, uint64_t, 0); /* the event's id */
    ADD(out, uint64_t, count);
    add_sample_id(out, &(struct record){ .pid = -1, .tid = -1, .time = time });
    end(out, start, (struct perf_event_header){ .type = type });
}

void perf_record_add_loss(struct buffer *out, uint64_t time, uint64_t samples, uint64_t records)
{
    add_loss(out, PERF_RECORD_LOST_SAMPLES, time, samples);
    add_loss(out, PERF_RECORD_LOST, time, records);
}
