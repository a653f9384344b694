/* Random perf records, encoded as perf_event_open(2) describes them, each with what it must decode to. */
#pragma once

#include "lib/samples/record.h"
#include "random.h"

#include <linux/perf_event.h>

struct encoded {
    struct record expected; /* without `text`, so that the struct can be copied */
    bool has_text;
    char text[64];
    size_t size;
    size_t needed; /* the size without the padding after a string */
    uint8_t bytes[640];
};

static inline void put(struct encoded *out, const void *bytes, size_t size)
{
    memcpy(out->bytes + out->size, bytes, size);
    out->size += size;
    out->needed += size;
}

#define PUT(out, type, value) put(out, &(type){ (type)(value) }, sizeof(type))

static inline uint32_t any_u32(struct random *random)
{
    return (uint32_t)random_between(random, 0, UINT32_MAX);
}

static inline uint64_t any_u64(struct random *random)
{
    uint64_t high = any_u32(random);
    return high << 32 | any_u32(random);
}

static inline uint32_t put_any_u32(struct encoded *out, struct random *random)
{
    uint32_t value = any_u32(random);
    put(out, &value, sizeof value);
    return value;
}

static inline uint64_t put_any_u64(struct encoded *out, struct random *random)
{
    uint64_t value = any_u64(random);
    put(out, &value, sizeof value);
    return value;
}

static inline void put_text(struct encoded *out, struct random *random)
{
    random_bytes(random, out->text, sizeof out->text);
    out->has_text = true;
    put(out, out->text, strlen(out->text) + 1);
    out->size = (out->size + 7) / 8 * 8;
}

static inline void put_task(struct encoded *out, struct random *random)
{
    out->expected.pid = (pid_t)put_any_u32(out, random);
    out->expected.tid = (pid_t)put_any_u32(out, random);
}

static inline void put_sample(struct encoded *out, struct random *random, uint16_t misc)
{
    struct record *record = &out->expected;
    PUT(out, uint64_t, record->event_id);
    record->sample.ip = put_any_u64(out, random);
    put_task(out, random);
    PUT(out, uint64_t, record->time);
    PUT(out, uint32_t, record->cpu);
    PUT(out, uint32_t, 0);
    record->sample.period = put_any_u64(out, random);
    record->sample.cgroup_id = put_any_u64(out, random);
    record->sample.in_kernel = misc & PERF_RECORD_MISC_KERNEL;
}

static inline void put_namespaces(struct encoded *out, struct random *random, size_t kinds)
{
    put_task(out, random);
    PUT(out, uint64_t, kinds);
    for (size_t i = 0; i < kinds; i++) {
        uint64_t device = put_any_u64(out, random), inode = put_any_u64(out, random);
        if (i < NAMESPACE_KINDS) {
            out->expected.namespaces.pairs[i].device = device;
            out->expected.namespaces.pairs[i].inode = inode;
        }
    }
}

static inline void put_fork_or_exit(struct encoded *out, struct random *random)
{
    struct record *record = &out->expected;
    record->pid = (pid_t)put_any_u32(out, random);
    record->parent.pid = (pid_t)put_any_u32(out, random);
    record->tid = (pid_t)put_any_u32(out, random);
    record->parent.tid = (pid_t)put_any_u32(out, random);
    PUT(out, uint64_t, record->time);
}

static inline void put_mmap(struct encoded *out, struct random *random, uint16_t misc)
{
    struct record_mmap *mmap = &out->expected.mmap;
    put_task(out, random);
    mmap->start = put_any_u64(out, random);
    mmap->length = put_any_u64(out, random);
    mmap->offset = put_any_u64(out, random);
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        mmap->file.build_id_size = (uint8_t)random_between(random, 1, BUILD_ID_MAX);
        for (size_t i = 0; i < mmap->file.build_id_size; i++)
            mmap->file.build_id[i] = (uint8_t)any_u32(random);
        put(out, (uint8_t[4]){ mmap->file.build_id_size }, 4);
        put(out, mmap->file.build_id, BUILD_ID_MAX);
    } else {
        mmap->file.major = put_any_u32(out, random);
        mmap->file.minor = put_any_u32(out, random);
        mmap->file.inode = put_any_u64(out, random);
        mmap->file.generation = put_any_u64(out, random);
    }
    put_any_u64(out, random); /* protection and flags */
    put_text(out, random);
}

static inline enum record_type put_body(struct encoded *out, struct random *random,
                                        struct perf_event_header header, size_t kinds)
{
    struct record *record = &out->expected;
    switch (header.type) {
    case PERF_RECORD_SAMPLE:
        put_sample(out, random, header.misc);
        return RECORD_SAMPLE;
    case PERF_RECORD_NAMESPACES:
        put_namespaces(out, random, kinds);
        return RECORD_NAMESPACES;
    case PERF_RECORD_CGROUP:
        record->cgroup_id = put_any_u64(out, random);
        put_text(out, random);
        return RECORD_CGROUP;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        put_fork_or_exit(out, random);
        return header.type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
    case PERF_RECORD_COMM:
        put_task(out, random);
        put_text(out, random);
        record->is_exec = header.misc & PERF_RECORD_MISC_COMM_EXEC;
        return RECORD_COMM;
    case PERF_RECORD_MMAP2:
        put_mmap(out, random, header.misc);
        return RECORD_MMAP;
    case PERF_RECORD_LOST:
        PUT(out, uint64_t, record->event_id);
        record->lost = put_any_u64(out, random);
        return RECORD_LOST;
    default:
        PUT(out, uint64_t, record->time);
        PUT(out, uint64_t, record->event_id);
        put_any_u64(out, random);
        return RECORD_THROTTLE;
    }
}

/* `kinds` is the number of namespaces, for that type. */
static inline struct encoded encode(struct random *random, uint32_t type, size_t kinds)
{
    static const uint16_t modes[] = { PERF_RECORD_MISC_USER, PERF_RECORD_MISC_KERNEL };
    static const uint16_t flags[] = { 0, PERF_RECORD_MISC_COMM_EXEC, PERF_RECORD_MISC_MMAP_BUILD_ID };
    struct perf_event_header header = { .type = type, .misc = RANDOM_PICK(random, modes) };
    header.misc |= RANDOM_PICK(random, flags);

    struct encoded out;
    memset(&out, 0, sizeof out);
    struct record *record = &out.expected;
    pid_t running_pid = record->pid = (pid_t)any_u32(random);
    pid_t running_tid = record->tid = (pid_t)any_u32(random);
    record->cpu = any_u32(random);
    record->time = any_u64(random);
    record->event_id = any_u64(random);

    put(&out, &header, sizeof header);
    record->type = put_body(&out, random, header, kinds);
    if (type != PERF_RECORD_SAMPLE) {
        PUT(&out, pid_t, running_pid);
        PUT(&out, pid_t, running_tid);
        PUT(&out, uint64_t, record->time);
        PUT(&out, uint32_t, record->cpu);
        PUT(&out, uint32_t, 0);
        PUT(&out, uint64_t, record->event_id);
    }
    header.size = (uint16_t)out.size;
    memcpy(out.bytes, &header, sizeof header);
    return out;
}

static const uint32_t known_types[] = {
    PERF_RECORD_SAMPLE,   PERF_RECORD_NAMESPACES, PERF_RECORD_CGROUP, PERF_RECORD_FORK,
    PERF_RECORD_EXIT,     PERF_RECORD_COMM,       PERF_RECORD_MMAP2,  PERF_RECORD_LOST,
    PERF_RECORD_THROTTLE, PERF_RECORD_UNTHROTTLE,
};

static inline struct encoded encode_any(struct random *random)
{
    uint32_t type = RANDOM_PICK(random, known_types);
    return encode(random, type, random_between(random, 0, 12));
}
