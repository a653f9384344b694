#include "lib/base/memory.h"
#include "lib/profile/pprof.h"
#include "scratch.h"
#include "storage/slices/slice_aging.h"
#include "storage/slices/slice_search.h"
#include "worker/slices/merge.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define START (20000 * DAY)

/* A hundredth of 1 GiB for each busy container, and slices as large as a compiler's. */
#define BUSY_CONTAINERS 2
#define SIZE_LIMIT (BUSY_CONTAINERS * 1024 * MIB / 100)
#define BUSY_SLICE_BYTES (96 * KIB)

static struct database file;

static void add(struct container *container, uint64_t from, uint64_t length, size_t bytes)
{
    struct profile_part part = { .header = (char *)"{\"from\":1,\"lost\":1,\"warnings\":[]}" };
    memset(buffer_reserve(&part.data, bytes), 1, bytes);
    buffer_commit(&part.data, bytes);
    struct stored_slice slice = { container,     START,  SLICE_CONTINUOUS, from,
                                  from + length, length, .part = &part };
    struct stored_slices slices = STAILQ_HEAD_INITIALIZER(slices);
    STAILQ_INSERT_TAIL(&slices, &slice, link);
    slice_file_add(&file, &slices, (struct period){ START, from + length, 19 });
    slice_aging_enforce(&file, SIZE_LIMIT);
    buffer_release(&part.data);
}

static void age(uint64_t now)
{
    struct slice_merge merge = { 0 };
    while (slice_aging_step(&file, SIZE_LIMIT, now, &merge)) {
        if (merge.count > 0)
            slice_aging_replace(&file, &merge, &merge.parts[0]->data);
        slice_merge_release(&merge);
    }
}

/* Gives the weight, which is as much as the time that is stored. */
static uint64_t search(struct container *container, uint64_t from, uint64_t until, struct slice_findings *ret)
{
    struct slice_query query = { CALLER_ROOT, .image = container->image, .kinds = 1, .from = from,
                                 .until = until };
    uint64_t weight = 0;
    *ret = (struct slice_findings){ 0 };
    slice_search(&file, &query, ret);
    for (size_t i = 0; i < ret->count; i++)
        weight += ret->slices[i].weight;
    free(MOVE(ret->slices));
    return weight;
}

static int set_up(void **state)
{
    int r = scratch_enter(state);
    slice_file_open(&file, "slices.db", true);
    database_execute(&file, "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF");
    return r;
}

static int tear_down(void **state)
{
    return database_close(&file) ?: scratch_leave(state);
}

static void a_week_of_busy_containers_fits(UNUSED void **state)
{
    AUTO(container) *first = container_new(0, "a", "a", "shop"), *second = container_new(0, "b", "b", "shop");
    uint64_t now = START;
    for (; now < START + 8 * DAY; now += 10 * MINUTE) {
        add(first, now, 10 * MINUTE, BUSY_SLICE_BYTES);
        add(second, now, 10 * MINUTE, BUSY_SLICE_BYTES);
        age(now);
        assert_true(database_bytes(&file) <= SIZE_LIMIT);
    }

    struct slice_findings findings;
    assert_int_equal(search(first, now - 7 * DAY, now, &findings), BUSY_CONTAINERS * 7 * DAY);
    assert_int_equal(findings.gap_count, 0);
    assert_int_equal(search(first, now - 50 * MINUTE, now - 40 * MINUTE, &findings),
                     BUSY_CONTAINERS * 10 * MINUTE);

    /* A merged slice comes whole, and the range says so. */
    uint64_t weight = search(first, now - 6 * DAY + MINUTE, now - 6 * DAY + 2 * MINUTE, &findings);
    assert_int_equal(weight, BUSY_CONTAINERS * (findings.until - findings.from));
    assert_int_equal(findings.until - findings.from, 6 * HOUR);

    search(first, START, now, &findings);
    assert_int_equal(findings.gap_count, 1);
    assert_int_equal(findings.gaps[0].cause, GAP_REMOVED);
}

static void many_runs_and_images_push_out_only_their_own(UNUSED void **state)
{
    AUTO(container) *quiet = container_new(0, "a", "a", "quiet"),
                    *users = container_new(1000, "b", "b", "own");
    add(quiet, START, MINUTE, BUSY_SLICE_BYTES);
    add(users, START, MINUTE, BUSY_SLICE_BYTES);
    for (uint64_t i = 1; i < 800; i++) {
        AUTO_FREE char *id = must_format("%ju", (uintmax_t)i);
        AUTO(container) *job = container_new(i % 2 ? 0 : 1001, id, id, i % 2 ? "busy" : id);
        add(job, START + i * MINUTE, MINUTE, BUSY_SLICE_BYTES);
        age(START + i * MINUTE);
    }

    struct slice_findings findings;
    assert_true(database_bytes(&file) <= SIZE_LIMIT);
    assert_int_equal(search(quiet, START, START + DAY, &findings), MINUTE);
    assert_int_equal(search(users, START, START + DAY, &findings), MINUTE);
    assert_int_not_equal(
        database_number(&file, "SELECT count(*) FROM images WHERE bytes = 0 AND removed_until"), 0);
}

static void a_name_is_told_of_an_earlier_image_that_has_gone(UNUSED void **state)
{
    AUTO(container) *first = container_new(0, "a", "web", "hub:5000/shop:1"),
                    *large = container_new(0, "b", "web", "hub:5000/shop:2"),
                    *latest = container_new(0, "c", "web", "hub:5000/shop:3"),
                    *other = container_new(0, "d", "db", "hub:5000/shopping:2");
    add(first, START, MINUTE, KIB);
    add(other, START, 3 * MINUTE, KIB);
    add(large, START + MINUTE, MINUTE, SIZE_LIMIT);
    add(latest, START + 2 * MINUTE, MINUTE, KIB);

    struct slice_query query = { CALLER_ROOT, .by_name = true, .kinds = 1, .from = START,
                                 .until = START + 3 * MINUTE };
    for (int is_web = 0; is_web < 2; is_web++) {
        struct slice_findings findings = { 0 };
        query.container = is_web ? latest : other;
        query.lived_from = is_web ? START + 2 * MINUTE : START + 1;
        slice_search(&file, &query, &findings);
        assert_int_equal(findings.count, 1 + is_web);
        assert_int_equal(findings.gap_count, is_web);
        assert_true(!is_web || findings.gaps[0].cause == GAP_REMOVED);
        free(findings.slices);
    }
}

/* Each stack is rare. A third of them end in one function, and a fifth begin in another. */
static void add_rare_stacks(struct buffer *slices, uint32_t first)
{
    AUTO(profile) *profile = profile_new();
    AUTO_BUFFER struct buffer stacks = { 0 };
    for (uint32_t i = first; i < first + 1500; i++) {
        AUTO_FREE char *own = must_format("own%u", i * 2654435761U);
        const char *names[] = { i % 3 ? "other" : "third", own, i % 5 ? "main" : "fifth" };
        uint32_t frames[ARRAY_SIZE(names)];
        for (size_t j = 0; j < ARRAY_SIZE(names); j++)
            frames[j] =
                profile_number_frame(profile, &(struct profile_frame){ .name = names[j], .file = "/a" });
        profile_add(profile, &(struct profile_stack){ "a", frames, ARRAY_SIZE(frames), .cut = false }, 1,
                    1000);
    }
    pprof_write_stacks(profile, &stacks);
    buffer_add(slices, &(uint32_t){ (uint32_t)stacks.length }, sizeof(uint32_t));
    buffer_add(slices, stacks.data, stacks.length);
}

static void a_merged_slice_is_small_and_keeps_the_shares(UNUSED void **state)
{
    AUTO_BUFFER struct buffer slices = { 0 }, merged = { 0 };
    AUTO(profile) *profile = profile_new();
    for (uint32_t i = 0; i < 20; i++)
        add_rare_stacks(&slices, i * 1500);
    merge_slices((struct span){ slices.data, slices.length }, &merged);
    assert_int_equal(pprof_read_stacks(merged.data, merged.length, profile, &(struct error){ 0 }), 0);

    uint64_t third = 0, fifth = 0;
    for (size_t i = 0; i < profile_entry_count(profile); i++) {
        const struct profile_entry *entry = profile_entry_at(profile, i);
        third +=
            strcmp(profile_frame_at(profile, entry->stack.frames[0])->name, "third") ? 0 : entry->samples;
        fifth +=
            strcmp(profile_frame_at(profile, entry->stack.frames[2])->name, "fifth") ? 0 : entry->samples;
    }
    assert_in_range(profile_entry_count(profile), MERGED_STACKS_MAX / 2, MERGED_STACKS_MAX);
    assert_int_equal(profile_samples(profile), 30000);
    assert_int_equal(profile_weight(profile), 30000000);
    assert_in_range(third, 9900, 10100);
    assert_in_range(fifth, 4800, 7200);

    buffer_truncate(&merged, 0);
    merge_slices((struct span){ slices.data, slices.length - 1 }, &merged);
    assert_int_equal(merged.length, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_week_of_busy_containers_fits, set_up, tear_down),
        cmocka_unit_test_setup_teardown(many_runs_and_images_push_out_only_their_own, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_name_is_told_of_an_earlier_image_that_has_gone, set_up, tear_down),
        cmocka_unit_test(a_merged_slice_is_small_and_keeps_the_shares),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
