#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/kernel/registers.h"
#include "lib/languages/trimmed.h"
#include "records.h"
#include "sampling/backlog.h"
#include "sampling/decode.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>

#include <cmocka.h>

#define FENCED_SIZE (64 * KIB)
#define SAMPLE_ID_SIZE 32
#define HEADER_SIZE sizeof(struct perf_event_header)

/* A copy that ends at an unreadable page, so that a read past its end is a crash in any build. */
static const uint8_t *fenced(const void *bytes, size_t length)
{
    static uint8_t *area;
    if (!area) {
        area = mmap(NULL, 2 * FENCED_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_int_equal(mprotect(area, FENCED_SIZE, PROT_READ | PROT_WRITE), 0);
    }
    return memcpy(area + FENCED_SIZE - length, bytes, length);
}

static int decode(const void *bytes, size_t length, struct record *ret)
{
    return record_decode(fenced(bytes, length), length, true, ret);
}

static void set_size(struct encoded *record, size_t size)
{
    record->size = size;
    memcpy(record->bytes + offsetof(struct perf_event_header, size), &(uint16_t){ (uint16_t)size }, 2);
}

static void assert_record_is(const struct record *got, const struct encoded *encoded)
{
    const struct record *expected = &encoded->expected;
    assert_int_equal(got->type, expected->type);
    assert_false(got->synthesized);
    assert_int_equal(got->cpu, expected->cpu);
    assert_int_equal(got->event_id, expected->event_id);
    assert_int_equal(got->time, expected->time);
    assert_int_equal(got->pid, expected->pid);
    assert_int_equal(got->tid, expected->tid);
    assert_int_equal(got->text != NULL, encoded->has_text);
    assert_string_equal(got->text ?: "", encoded->text);
    /* The union's largest member. */
    assert_memory_equal(&got->namespaces, &expected->namespaces, sizeof got->namespaces);
}

static void assert_decodes(const struct encoded *encoded)
{
    struct record got;
    assert_int_equal(decode(encoded->bytes, encoded->size, &got), encoded->size);
    assert_record_is(&got, encoded);
}

static void every_type_decodes_to_what_was_encoded(UNUSED void **state)
{
    struct random random = { 1 };
    for (int round = 0; round < 20000; round++) {
        struct encoded encoded = encode_any(&random);
        assert_decodes(&encoded);
    }
}

static void namespaces_may_be_of_more_kinds_and_of_fewer(UNUSED void **state)
{
    struct random random = { 2 };
    for (size_t kinds = 0; kinds <= 24; kinds++) {
        struct encoded encoded = encode(&random, PERF_RECORD_NAMESPACES, kinds);
        assert_decodes(&encoded);
    }
}

static void a_count_of_namespaces_beyond_the_record_is_rejected(UNUSED void **state)
{
    /* One and two more would reach into sample_id. The large ones overflow when they are multiplied. */
    static const uint64_t counts[] = { 8, 9, 10, 1ULL << 32, 1ULL << 60, (1ULL << 60) + 7, UINT64_MAX };
    struct random random = { 3 };
    struct record got;

    for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
        struct encoded encoded = encode(&random, PERF_RECORD_NAMESPACES, 7);
        memcpy(encoded.bytes + HEADER_SIZE + 2 * sizeof(pid_t), &counts[i], sizeof counts[i]);
        assert_int_equal(decode(encoded.bytes, encoded.size, &got), -EBADMSG);
    }
}

static void every_truncation_is_rejected(UNUSED void **state)
{
    struct random random = { 4 };
    struct record got;

    for (int round = 0; round < 2000; round++) {
        struct encoded encoded = encode_any(&random);
        for (size_t length = 0; length < encoded.size; length++)
            assert_int_equal(decode(encoded.bytes, length, &got), -EBADMSG);
    }
}

static void a_short_body_under_a_matching_header_is_rejected_unless_only_padding_is_gone(UNUSED void **state)
{
    struct random random = { 5 };
    struct record got;

    for (int round = 0; round < 2000; round++) {
        struct encoded encoded = encode_any(&random);
        size_t tail = encoded.expected.type == RECORD_SAMPLE ? 0 : SAMPLE_ID_SIZE;

        while (encoded.size > 0) {
            if (encoded.size > HEADER_SIZE + tail)
                memmove(encoded.bytes + encoded.size - tail - 1, encoded.bytes + encoded.size - tail, tail);
            set_size(&encoded, encoded.size - 1);
            if (encoded.size >= encoded.needed)
                assert_decodes(&encoded);
            else
                assert_int_equal(decode(encoded.bytes, MAX(encoded.size, HEADER_SIZE), &got), -EBADMSG);
        }
    }
}

static void a_sample_with_other_fields_is_rejected(UNUSED void **state)
{
    struct random random = { 6 };
    struct record got;
    struct encoded encoded = encode(&random, PERF_RECORD_SAMPLE, 0);
    set_size(&encoded, encoded.size + sizeof(uint64_t));
    assert_int_equal(decode(encoded.bytes, encoded.size, &got), -EBADMSG);
}

static void an_unknown_type_is_told_from_a_malformed_record(UNUSED void **state)
{
    struct random random = { 7 };
    struct record got;

    for (uint32_t type = UINT32_MAX - 100; type != 100; type++) {
        bool known = false;
        for (size_t i = 0; i < ARRAY_SIZE(known_types); i++)
            known |= type == known_types[i];
        struct encoded encoded = encode(&random, type, 0);
        assert_int_equal(decode(encoded.bytes, encoded.size, &got), known ? (int)encoded.size : -ENOMSG);
        assert_int_equal(decode(encoded.bytes, encoded.size - 1, &got), -EBADMSG);
    }
}

static void a_stream_that_is_split_anywhere_gives_the_same_records(UNUSED void **state)
{
    struct random random = { 8 };
    struct encoded records[40];
    uint8_t stream[ARRAY_SIZE(records) * sizeof records[0].bytes];

    for (int round = 0; round < 500; round++) {
        size_t length = 0, arrived = 0, used = 0, count = 0;
        for (size_t i = 0; i < ARRAY_SIZE(records); i++) {
            records[i] = encode_any(&random);
            memcpy(stream + length, records[i].bytes, records[i].size);
            length += records[i].size;
        }

        while (arrived < length) {
            arrived += random_between(&random, 1, MIN(length - arrived, (size_t)1 << (round % 10)));
            struct record got;
            for (int size; (size = decode(stream + used, arrived - used, &got)) > 0; used += (size_t)size) {
                assert_true(count < ARRAY_SIZE(records));
                assert_record_is(&got, &records[count++]);
            }
        }
        assert_int_equal(count, ARRAY_SIZE(records));
        assert_int_equal(used, length);
    }
}

static void damaged_bytes_never_lead_outside_the_record(UNUSED void **state)
{
    struct random random = { 9 };
    int accepted = 0, rejected = 0;

    for (int round = 0; round < 100000; round++) {
        struct encoded encoded = encode_any(&random);
        for (uint64_t hits = random_between(&random, 1, 20); hits > 0; hits--) {
            size_t at = random_between(&random, 0, encoded.size - 1);
            encoded.bytes[at] = (uint8_t)any_u32(&random);
        }

        struct record got;
        const char *bytes = (const char *)fenced(encoded.bytes, encoded.size);
        int size = record_decode(bytes, encoded.size, true, &got);
        if (size < 0) {
            assert_true(size == -EBADMSG || size == -ENOMSG);
            rejected++;
            continue;
        }
        accepted++;
        assert_in_range(size, HEADER_SIZE, encoded.size);
        if (got.text)
            assert_true(got.text > bytes && got.text + strlen(got.text) < bytes + size - SAMPLE_ID_SIZE);
        if (got.type == RECORD_MMAP)
            assert_true(got.mmap.file.build_id_size <= BUILD_ID_MAX);
    }
    assert_true(accepted > 10000 && rejected > 10000);
}

/* Random words, as a span of the encoded bytes. */
static struct span put_words(struct encoded *out, struct random *random, size_t count)
{
    struct span span = { out->bytes + out->size, count * sizeof(uint64_t) };
    while (count-- > 0)
        put_any_u64(out, random);
    return span;
}

/* Gives the place of the number that says how much of the stack was copied, or 0 if there is no stack. */
static size_t encode_with_stacks(struct encoded *out, struct random *random)
{
    static const uint64_t abis[] = { PERF_SAMPLE_REGS_ABI_NONE, PERF_SAMPLE_REGS_ABI_32,
                                     PERF_SAMPLE_REGS_ABI_64 };
    *out = encode(random, PERF_RECORD_SAMPLE, 0);
    struct record_sample *sample = &out->expected.sample;
    out->size -= sizeof sample->cgroup_id;

    uint64_t frames = random_between(random, 0, 6), abi = RANDOM_PICK(random, abis);
    uint64_t words = abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : random_between(random, 0, 8);
    PUT(out, uint64_t, frames);
    sample->kernel_frames = put_words(out, random, frames);
    PUT(out, uint64_t, abi);
    sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
    sample->registers = put_words(out, random, abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : USER_REGISTERS);
    PUT(out, uint64_t, words * sizeof(uint64_t));
    sample->stack = put_words(out, random, words);
    sample->stack.size = random_between(random, 0, sample->stack.size);

    size_t copied_at = words > 0 ? out->size : 0;
    if (words > 0)
        PUT(out, uint64_t, sample->stack.size);
    PUT(out, uint64_t, sample->cgroup_id);
    set_size(out, out->size);
    return copied_at;
}

static void assert_span_is(struct span got, struct span expected)
{
    assert_int_equal(got.size, expected.size);
    assert_memory_equal(got.bytes, expected.bytes, expected.size);
}

static void assert_stacks_are(const struct record_sample *got, const struct record_sample *expected)
{
    assert_int_equal(got->period, expected->period);
    assert_int_equal(got->cgroup_id, expected->cgroup_id);
    assert_int_equal(got->is_32_bit, expected->is_32_bit);
    assert_span_is(got->kernel_frames, expected->kernel_frames);
    assert_span_is(got->registers, expected->registers);
    assert_span_is(got->stack, expected->stack);
}

static void a_sample_with_stacks_decodes_and_survives_being_copied_and_moved(UNUSED void **state)
{
    struct random random = { 11 };
    for (int round = 0; round < 5000; round++) {
        struct encoded encoded;
        struct record got, copy;
        encode_with_stacks(&encoded, &random);
        assert_int_equal(decode(encoded.bytes, encoded.size, &got), encoded.size);
        assert_stacks_are(&got.sample, &encoded.expected.sample);

        uint8_t payload[sizeof encoded.bytes];
        record_copy(&copy, payload, &got);
        record_point_at(&copy, fenced(payload, record_payload_size(&got)));
        assert_stacks_are(&copy.sample, &encoded.expected.sample);
    }
}

static void a_trimmed_sample_decodes_as_one_of_the_event_that_it_names(UNUSED void **state)
{
    struct random random = { 13 };
    for (int round = 0; round < 2000; round++) {
        struct encoded encoded = encode(&random, PERF_RECORD_SAMPLE, 0);
        struct record_sample *sample = &encoded.expected.sample;
        uint64_t frames = random_between(&random, 0, 6), words = random_between(&random, 1, 20);
        struct trimmed_header header = { 0, any_u64(&random), sample->period };
        encoded.size -= sizeof sample->period + sizeof sample->cgroup_id;
        PUT(&encoded, uint64_t, 0);
        PUT(&encoded, uint64_t, frames);
        sample->kernel_frames = put_words(&encoded, &random, frames);
        PUT(&encoded, uint32_t, sizeof header + words * sizeof(uint64_t));
        put(&encoded, &header, sizeof header);
        sample->stack = put_words(&encoded, &random, words);
        PUT(&encoded, uint64_t, PERF_SAMPLE_REGS_ABI_64);
        sample->registers = put_words(&encoded, &random, USER_REGISTERS);
        PUT(&encoded, uint64_t, sample->cgroup_id);
        set_size(&encoded, encoded.size);

        struct record got;
        assert_int_equal(decode(encoded.bytes, encoded.size, &got), encoded.size);
        assert_int_equal(got.event_id, header.event_id);
        assert_false(got.sample.fills_copy);
        assert_stacks_are(&got.sample, sample);
        set_size(&encoded, encoded.size - sizeof(uint64_t));
        assert_int_equal(decode(encoded.bytes, encoded.size, &got), -EBADMSG);
    }
}

static void stacks_that_are_cut_short_or_overstated_are_rejected(UNUSED void **state)
{
    struct random random = { 12 };
    struct record got;
    size_t plain_size = encode(&random, PERF_RECORD_SAMPLE, 0).size;

    for (int round = 0; round < 1000; round++) {
        struct encoded encoded;
        size_t copied_at = encode_with_stacks(&encoded, &random);
        struct encoded damaged = encoded;
        while (damaged.size > plain_size + 1) {
            set_size(&damaged, damaged.size - 1);
            assert_int_equal(decode(damaged.bytes, damaged.size, &got), -EBADMSG);
        }

        /* The last of these overflows when the frames' number is multiplied. */
        const uint64_t counts[] = { encoded.size, UINT64_MAX, 1ULL << 61 };
        size_t at = copied_at && round % 2 ? copied_at : plain_size - sizeof(uint64_t);
        memcpy(encoded.bytes + at, &counts[round % ARRAY_SIZE(counts)], sizeof counts[0]);
        assert_int_equal(decode(encoded.bytes, encoded.size, &got), -EBADMSG);
    }
}

#define LANES_MAX 6
#define MERGED 300
#define THREADS 3

/* A backlog, beside plain lists of what it should hold. A record's event_id is its place in `records`. */
struct merge {
    struct backlog backlog;
    struct encoded records[MERGED];
    bool taken[MERGED];
    size_t count;
    uint64_t clocks[LANES_MAX];
    uint64_t progress;
};

static void merge_push(struct merge *merge, struct random *random, size_t cpu)
{
    struct encoded *encoded = &merge->records[merge->count];
    *encoded = encode_any(random);
    encoded->expected.cpu = (uint32_t)cpu;
    encoded->expected.time = merge->clocks[cpu];
    encoded->expected.tid = (pid_t)random_between(random, 0, THREADS - 1) - 1;
    encoded->expected.event_id = merge->count++;

    /* The next record overwrites this text, as in a ring. */
    struct record record = encoded->expected;
    if (encoded->has_text)
        record.text = (const char *)fenced(encoded->text, sizeof encoded->text);
    backlog_push(&merge->backlog, merge->backlog.queues[cpu], &record);
}

static void merge_take_all(struct merge *merge)
{
    for (struct record *got; (got = backlog_take(&merge->backlog)); free(got)) {
        assert_true(got->event_id < merge->count && !merge->taken[got->event_id]);
        assert_record_is(got, &merge->records[got->event_id]);
        merge->taken[got->event_id] = true;
        assert_true(got->time >= merge->progress);
        merge->progress = got->time;
        for (size_t i = 0; i < got->event_id; i++)
            assert_true(merge->taken[i] || merge->records[i].expected.cpu != got->cpu);
    }
    assert_true(backlog_progress(&merge->backlog) >= merge->progress);
    merge->progress = backlog_progress(&merge->backlog);
}

static void assert_only_what_must_wait_waits(const struct merge *merge)
{
    static const enum record_type changes[] = { RECORD_FORK, RECORD_COMM, RECORD_NAMESPACES };
    bool waits[RECORD_THROTTLE + 1][THREADS] = { 0 };
    uint64_t complete = UINT64_MAX;

    for (size_t cpu = 0; cpu < merge->backlog.count; cpu++)
        complete = MIN(complete, merge->backlog.queues[cpu]->complete_until);
    for (size_t i = 0; i < merge->count; i++) {
        const struct record *record = &merge->records[i].expected;
        assert_true(merge->taken[i] || (record->time > complete && record->time >= merge->progress));
        waits[record->type][record->tid + 1] |= !merge->taken[i];
    }
    for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
        for (pid_t tid = -1; tid < THREADS - 1; tid++)
            assert_int_equal(backlog_has(&merge->backlog, changes[i], tid), waits[changes[i]][tid + 1]);
    }
}

static void records_are_merged_in_time_order_however_the_rings_are_read(UNUSED void **state)
{
    struct random random = { 10 };

    for (size_t round = 0; round < 120; round++) {
        AUTO_FREE struct merge *merge = NEW(struct merge);
        size_t queues = 1 + round % LANES_MAX;
        for (size_t cpu = 0; cpu < queues; cpu++)
            backlog_add_queue(&merge->backlog);

        while (merge->count < MERGED) {
            size_t cpu = random_between(&random, 0, queues - 1);
            merge->clocks[cpu] += random_between(&random, 0, 3);
            if (random_between(&random, 0, 2) > 0)
                merge_push(merge, &random, cpu);
            else
                merge->backlog.queues[cpu]->complete_until = merge->clocks[cpu];
            merge_take_all(merge);
            assert_only_what_must_wait_waits(merge);
        }

        /* The other rounds release a backlog that still holds records. */
        if (round < 100) {
            for (size_t cpu = 0; cpu < queues; cpu++)
                merge->backlog.queues[cpu]->complete_until = UINT64_MAX;
            merge_take_all(merge);
            assert_only_what_must_wait_waits(merge);
            for (size_t cpu = 0; cpu < queues; cpu++)
                assert_int_equal(merge->backlog.queues[cpu]->bytes, 0);
        }
        backlog_release(&merge->backlog);
    }
}

static void a_flag_that_another_tool_left_makes_no_build_id(UNUSED void **state)
{
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t start, length, offset;
        uint32_t major, minor;
        uint64_t inode, generation;
        uint32_t protection, flags;
        char path[8];
        uint64_t sample_id[4];
    } mapping = { .header = { PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID, sizeof mapping },
                  .major = 8,
                  .inode = 1234,
                  .path = "/bin/a" };
    struct record record;
    assert_int_equal(record_decode(&mapping, sizeof mapping, false, &record), sizeof mapping);
    assert_int_equal(record.mmap.file.build_id_size, 0);
    assert_int_equal(record.mmap.file.inode, 1234);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flag_that_another_tool_left_makes_no_build_id),
        cmocka_unit_test(every_type_decodes_to_what_was_encoded),
        cmocka_unit_test(namespaces_may_be_of_more_kinds_and_of_fewer),
        cmocka_unit_test(a_count_of_namespaces_beyond_the_record_is_rejected),
        cmocka_unit_test(every_truncation_is_rejected),
        cmocka_unit_test(a_short_body_under_a_matching_header_is_rejected_unless_only_padding_is_gone),
        cmocka_unit_test(a_sample_with_other_fields_is_rejected),
        cmocka_unit_test(an_unknown_type_is_told_from_a_malformed_record),
        cmocka_unit_test(a_stream_that_is_split_anywhere_gives_the_same_records),
        cmocka_unit_test(damaged_bytes_never_lead_outside_the_record),
        cmocka_unit_test(a_sample_with_stacks_decodes_and_survives_being_copied_and_moved),
        cmocka_unit_test(a_trimmed_sample_decodes_as_one_of_the_event_that_it_names),
        cmocka_unit_test(stacks_that_are_cut_short_or_overstated_are_rejected),
        cmocka_unit_test(records_are_merged_in_time_order_however_the_rings_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
