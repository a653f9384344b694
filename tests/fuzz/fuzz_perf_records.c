/* The bytes of a ring: one record after the other. */
#include "lib/kernel/registers.h"
#include "sampling/decode.h"
#include "support/fuzz.h"

static void check_span(struct span span, struct span copy, const char *bytes, size_t size)
{
    CHECK(is_within(span.bytes, span.size, bytes, size));
    CHECK(copy.size == span.size && (span.size == 0 || memcmp(copy.bytes, span.bytes, span.size) == 0));
}

/* It points only into its own bytes, and a copy says the same. */
static void check_record(const struct record *record, const char *bytes, size_t size)
{
    CHECK(record_payload_size(record) < size);
    AUTO_FREE void *payload = must_calloc(MAX(record_payload_size(record), 1), 1);
    struct record copy;
    record_copy(&copy, payload, record);

    if (record->text)
        CHECK(is_within(record->text, strlen(record->text) + 1, bytes, size) &&
              text_equal(copy.text, record->text));
    if (record->type == RECORD_MMAP)
        CHECK(record->text && record->mmap.file.build_id_size <= BUILD_ID_MAX);
    if (record->type != RECORD_SAMPLE)
        return;

    const struct record_sample *sample = &record->sample;
    CHECK(sample->registers.size == 0 || sample->registers.size == USER_REGISTERS * sizeof(uint64_t));
    CHECK(sample->kernel_frames.size % sizeof(uint64_t) == 0);
    check_span(sample->registers, copy.sample.registers, bytes, size);
    check_span(sample->kernel_frames, copy.sample.kernel_frames, bytes, size);
    check_span(sample->stack, copy.sample.stack, bytes, size);
}

bool fuzz_input(const char *bytes, size_t size)
{
    while (size > 0) {
        struct record record;
        int used = record_decode(bytes, size, true, &record);
        if (used < 0) {
            CHECK(used == -EBADMSG || used == -ENOMSG);
            return false;
        }
        CHECK((size_t)used >= sizeof(struct perf_event_header) && (size_t)used <= size);
        check_record(&record, bytes, (size_t)used);
        CHECK(record_decode(bytes, (size_t)used - 1, true, &record) == -EBADMSG);
        bytes += used;
        size -= (size_t)used;
    }
    return true;
}
