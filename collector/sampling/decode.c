#include "sampling/decode.h"

#include "lib/base/cursor.h"
#include "lib/base/macros.h"
#include "lib/kernel/registers.h"
#include "lib/languages/trimmed.h"

#include <errno.h>

/* pid and tid, time, cpu, and the event's id. */
#define SAMPLE_ID_SIZE (4 * sizeof(uint64_t))

static void read_task(struct cursor *body, struct record *record)
{
    record->pid = (pid_t)cursor_u32(body);
    record->tid = (pid_t)cursor_u32(body);
}

static void read_time_and_cpu(struct cursor *body, struct record *record)
{
    record->time = cursor_u64(body);
    record->cpu = cursor_u32(body);
    cursor_u32(body);
}

static struct span read_span(struct cursor *body, uint64_t count, size_t size)
{
    const void *bytes = cursor_array(body, count, size);
    return (struct span){ bytes, bytes ? count * size : 0 };
}

static void read_registers(struct cursor *body, struct record_sample *sample)
{
    uint64_t abi = cursor_u64(body);
    sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
    sample->registers =
        read_span(body, abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : USER_REGISTERS, sizeof(uint64_t));
}

/* It stands for a sample of the event that it names. */
static void read_trimmed(struct cursor *body, struct record *record)
{
    struct trimmed_header header;
    record->sample.kernel_frames = read_span(body, cursor_u64(body), sizeof(uint64_t));
    uint64_t raw_size = cursor_u32(body);
    cursor_copy(body, &header, sizeof header);
    record->sample.stack = read_span(body, raw_size - sizeof header, 1);
    read_registers(body, &record->sample);
    record->event_id = header.event_id;
    record->sample.period = header.period;
    body->failed |= header.period == 0;
}

/* Only raw data and the cgroup are left. A trimmed sample has a count of frames here, which is far less. */
static bool is_piece(struct cursor body)
{
    uint64_t raw_size = cursor_u32(&body);
    return raw_size + sizeof(uint64_t) == body.left;
}

static void read_stacks(struct cursor *body, struct record_sample *sample)
{
    sample->kernel_frames = read_span(body, cursor_u64(body), sizeof(uint64_t));
    read_registers(body, sample);
    sample->stack = read_span(body, cursor_u64(body), 1);
    uint64_t copied = sample->stack.size > 0 ? cursor_u64(body) : 0;
    body->failed |= copied > sample->stack.size;
    sample->fills_copy = copied > 0 && copied == sample->stack.size;
    sample->stack.size = copied;
}

static void read_sample(struct cursor *body, uint16_t misc, struct record *record)
{
    record->event_id = cursor_u64(body);
    record->sample.ip = cursor_u64(body);
    read_task(body, record);
    read_time_and_cpu(body, record);
    record->sample.period = cursor_u64(body);
    bool has_more = body->left > sizeof record->sample.cgroup_id;
    if (has_more && record->sample.period > 0)
        read_stacks(body, &record->sample);
    else if (is_piece(*body))
        record->sample.chain = read_span(body, cursor_u32(body), 1);
    else if (has_more)
        read_trimmed(body, record);
    record->sample.cgroup_id = cursor_u64(body);
    record->sample.in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
    body->failed |= body->left > 0;
}

static void read_namespaces(struct cursor *body, UNUSED uint16_t misc, struct record *record)
{
    read_task(body, record);
    uint64_t count = cursor_u64(body);
    const size_t pair_size = sizeof record->namespaces.pairs[0];
    const void *pairs = cursor_array(body, count, pair_size);
    if (pairs)
        memcpy(record->namespaces.pairs, pairs, MIN(count, NAMESPACE_KINDS) * pair_size);
}

static void read_cgroup(struct cursor *body, UNUSED uint16_t misc, struct record *record)
{
    record->cgroup_id = cursor_u64(body);
    record->text = cursor_string(body);
}

static void read_fork_or_exit(struct cursor *body, UNUSED uint16_t misc, struct record *record)
{
    record->pid = (pid_t)cursor_u32(body);
    record->parent.pid = (pid_t)cursor_u32(body);
    record->tid = (pid_t)cursor_u32(body);
    record->parent.tid = (pid_t)cursor_u32(body);
    cursor_u64(body); /* the time again */
}

static void read_comm(struct cursor *body, uint16_t misc, struct record *record)
{
    read_task(body, record);
    record->text = cursor_string(body);
    record->is_exec = misc & PERF_RECORD_MISC_COMM_EXEC;
}

static void read_mmap(struct cursor *body, uint16_t misc, struct record *record)
{
    struct file_identity *file = &record->mmap.file;

    read_task(body, record);
    record->mmap.start = cursor_u64(body);
    record->mmap.length = cursor_u64(body);
    record->mmap.offset = cursor_u64(body);
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        file->build_id_size = cursor_u8(body);
        cursor_bytes(body, 3);
        cursor_copy(body, file->build_id, BUILD_ID_MAX);
        body->failed |= file->build_id_size > BUILD_ID_MAX;
    } else {
        file->major = cursor_u32(body);
        file->minor = cursor_u32(body);
        file->inode = cursor_u64(body);
        file->generation = cursor_u64(body);
    }
    cursor_bytes(body, 2 * sizeof(uint32_t)); /* protection and flags */
    record->text = cursor_string(body);
}

static void read_lost(struct cursor *body, UNUSED uint16_t misc, struct record *record)
{
    cursor_u64(body); /* the event's id again */
    record->lost = cursor_u64(body);
}

static void read_throttle(struct cursor *body, UNUSED uint16_t misc, UNUSED struct record *record)
{
    cursor_array(body, 3, sizeof(uint64_t)); /* the time and the event's ids again */
}

static const struct layout {
    enum record_type type;
    void (*read)(struct cursor *body, uint16_t misc, struct record *record);
} layouts[PERF_RECORD_MAX] = {
    [PERF_RECORD_SAMPLE] = { RECORD_SAMPLE, read_sample },
    [PERF_RECORD_NAMESPACES] = { RECORD_NAMESPACES, read_namespaces },
    [PERF_RECORD_CGROUP] = { RECORD_CGROUP, read_cgroup },
    [PERF_RECORD_FORK] = { RECORD_FORK, read_fork_or_exit },
    [PERF_RECORD_EXIT] = { RECORD_EXIT, read_fork_or_exit },
    [PERF_RECORD_COMM] = { RECORD_COMM, read_comm },
    [PERF_RECORD_MMAP2] = { RECORD_MMAP, read_mmap },
    [PERF_RECORD_LOST] = { RECORD_LOST, read_lost },
    [PERF_RECORD_THROTTLE] = { RECORD_THROTTLE, read_throttle },
    [PERF_RECORD_UNTHROTTLE] = { RECORD_THROTTLE, read_throttle },
};

int record_decode(const void *bytes, size_t length, bool has_build_ids, struct record *ret)
{
    struct cursor body = cursor_make(bytes, length);
    struct perf_event_header header;
    cursor_copy(&body, &header, sizeof header);
    if (header.size < sizeof header || header.size > length)
        return -EBADMSG;
    if (header.type >= PERF_RECORD_MAX || !layouts[header.type].read)
        return -ENOMSG;

    /* On some kernels another tool's event leaves the flag set. */
    if (header.type == PERF_RECORD_MMAP2 && !has_build_ids)
        header.misc &= (uint16_t)~PERF_RECORD_MISC_MMAP_BUILD_ID;

    struct record record;
    memset(&record, 0, sizeof record);
    record.type = layouts[header.type].type;
    body.left = header.size - sizeof header;
    if (record.type != RECORD_SAMPLE) {
        /* Its task is the one that ran. Where the record is about another, the body names that. */
        struct cursor sample_id = cursor_split_tail(&body, SAMPLE_ID_SIZE);
        read_task(&sample_id, &record);
        read_time_and_cpu(&sample_id, &record);
        record.event_id = cursor_u64(&sample_id);
    }
    layouts[header.type].read(&body, header.misc, &record);
    if (body.failed)
        return -EBADMSG;
    *ret = record;
    return header.size;
}
