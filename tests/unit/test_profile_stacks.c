#include "lib/base/memory.h"
#include "lib/profile/gzip.h"
#include "lib/profile/pprof.h"
#include "lib/protocol/profile_part.h"
#include "lib/text/base64.h"
#include "random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static uint32_t number(struct profile *profile, const char *name, uint64_t offset)
{
    return profile_number_frame(profile,
                                &(struct profile_frame){ name, "/bin/a", "c0ffee", .offset = offset });
}

static const struct profile_frame *frame_of(const struct profile *profile, size_t entry, size_t level)
{
    return profile_frame_at(profile, profile_entry_at(profile, entry)->stack.frames[level]);
}

static struct profile *random_profile(struct random *random, size_t stack_count)
{
    struct profile *profile = profile_new();
    for (size_t i = 0; i < stack_count; i++) {
        char name[12], file[4], comm[6];
        uint32_t frames[4];
        size_t depth = random_between(random, 0, ARRAY_SIZE(frames));
        for (size_t j = 0; j < depth; j++) {
            random_bytes(random, name, sizeof name);
            random_bytes(random, file, sizeof file);
            struct profile_frame frame = { name,
                                           file,
                                           i % 2 ? "beef" : "",
                                           -random_between(random, 0, 2),
                                           j % 2 ? name : NULL,
                                           (uint32_t)-random_between(random, 0, 2),
                                           i % 5 == 0,
                                           .serial = 0 };
            frames[j] = profile_number_frame(profile, &frame);
        }
        random_bytes(random, comm, sizeof comm);
        profile_add(profile, &(struct profile_stack){ comm, frames, depth, i % 3 == 0, .process = NULL }, 1,
                    random_between(random, 0, UINT32_MAX));
    }
    return profile;
}

static void assert_survives_pprof(const struct profile *profile)
{
    AUTO_BUFFER struct buffer bytes = { 0 };
    AUTO(profile) *copy = profile_new();
    struct error error;

    pprof_write_stacks(profile, &bytes);
    assert_true(bytes.length <= PROFILE_DATA_MAX);
    assert_int_equal(pprof_read_stacks(bytes.data, bytes.length, copy, &error), 0);
    assert_int_equal(profile_entry_count(copy), profile_entry_count(profile));
    for (size_t i = 0; i < profile_entry_count(profile); i++) {
        const struct profile_entry *a = profile_entry_at(profile, i), *b = profile_entry_at(copy, i);
        assert_true(a->samples == b->samples && a->weight == b->weight && a->stack.cut == b->stack.cut);
        assert_string_equal(a->stack.comm, b->stack.comm);
        assert_int_equal(a->stack.depth, b->stack.depth);
        for (size_t j = 0; j < a->stack.depth; j++) {
            const struct profile_frame *x = frame_of(profile, i, j), *y = frame_of(copy, i, j);
            assert_string_equal(x->name ?: "(none)", y->name ?: "(none)");
            assert_string_equal(x->file, y->file);
            assert_string_equal(x->build_id, y->build_id);
            assert_int_equal(x->offset, y->offset);
            assert_string_equal(x->source ?: "(none)", y->source ?: "(none)");
            assert_true(x->line == y->line && x->is_inlined == y->is_inlined);
        }
    }
}

static void equal_stacks_are_summed_and_no_others(UNUSED void **state)
{
    AUTO(profile) *profile = profile_new();
    const uint32_t frames[] = { number(profile, "f", 1), number(profile, "f", 2) };
    assert_int_equal(number(profile, "f", 1), frames[0]);
    assert_int_not_equal(frames[0], frames[1]);
    assert_int_not_equal(
        profile_number_frame(profile, &(struct profile_frame){ "f", "/bin/a", "beef", .offset = 1 }),
        frames[0]);

    profile_add(profile, &(struct profile_stack){ "a", frames, 2, false, .process = NULL }, 1, 10);
    profile_add(profile, &(struct profile_stack){ "a", frames, 2, false, .process = NULL }, 2, 20);
    profile_add(profile, &(struct profile_stack){ "a", frames, 2, true, .process = NULL }, 1, 1);
    profile_add(profile, &(struct profile_stack){ "b", frames, 2, false, .process = NULL }, 1, 1);
    profile_add(profile, &(struct profile_stack){ "a", frames, 1, false, .process = NULL }, 1, UINT64_MAX);
    assert_int_equal(profile_entry_count(profile), 4);
    assert_int_equal(profile_entry_at(profile, 0)->samples, 3);
    assert_int_equal(profile_entry_at(profile, 0)->weight, 30);
    assert_int_equal(profile_weight(profile), INT64_MAX);
}

static void long_names_and_deep_stacks_are_cut(UNUSED void **state)
{
    AUTO(profile) *profile = profile_new();
    char name[2 * PROFILE_NAME_MAX] = "";
    uint32_t frames[PROFILE_DEPTH_MAX + 1];
    memset(name, 'x', sizeof name - 1);
    for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
        frames[i] = number(profile, name, 0);

    profile_add(profile, &(struct profile_stack){ "a", frames, ARRAY_SIZE(frames), false, .process = NULL },
                1, 1);
    assert_true(profile_entry_at(profile, 0)->stack.cut);
    assert_int_equal(profile_entry_at(profile, 0)->stack.depth, PROFILE_DEPTH_MAX);
    assert_int_equal(strlen(frame_of(profile, 0, 0)->name), PROFILE_NAME_MAX);
}

/* Every limit is reached at once, with numbers that take the most bytes. */
static void a_full_profile_keeps_its_weight_and_fits(UNUSED void **state)
{
    enum {
        STACKS = 2 * PROFILE_STACKS_MAX,
        DEPTH = 21
    };
    const uint64_t each = UINT64_C(1) << 45;
    AUTO(profile) *profile = profile_new();
    uint32_t last = 0;
    for (size_t i = 0; i < PROFILE_FRAMES_MAX; i++) {
        AUTO_FREE char *name = must_format("%034zu", i);
        AUTO_FREE char *file = must_format("/%012zu", i);
        last = profile_number_frame(profile,
                                    &(struct profile_frame){ name, file, "", .offset = UINT64_MAX - 1 });
    }
    assert_string_equal(profile_frame_at(profile, last)->name, "[too many functions]");
    assert_int_equal(profile_frame_count(profile), PROFILE_FRAMES_MAX);

    struct random random = { 1 };
    for (size_t i = 0; i < STACKS; i++) {
        uint32_t frames[DEPTH];
        for (size_t j = 0; j < DEPTH; j++)
            frames[j] = (uint32_t)random_between(&random, 3, PROFILE_FRAMES_MAX - 1);
        profile_add(profile, &(struct profile_stack){ "a", frames, DEPTH, true, .process = NULL }, each,
                    each);
    }
    size_t count = profile_entry_count(profile), stack_frames = 0;
    uint64_t weight = 0;
    for (size_t i = 0; i < count; i++) {
        weight += profile_entry_at(profile, i)->weight;
        stack_frames += profile_entry_at(profile, i)->stack.depth;
    }
    assert_int_equal(weight, STACKS * each);
    assert_true(count <= PROFILE_STACKS_MAX && stack_frames <= PROFILE_STACK_FRAMES_MAX);
    assert_int_equal(strlen(frame_of(profile, count - 2, 0)->name), 34);
    assert_string_equal(frame_of(profile, count - 2, 1)->name, "[too many stacks]");
    assert_string_equal(frame_of(profile, count - 1, 0)->name, "[too many stacks]");
    assert_survives_pprof(profile);
}

static void lines_are_given_up_before_functions_and_callers(UNUSED void **state)
{
    AUTO(profile) *profile = profile_new();
    for (uint32_t i = 0; i < 2 * PROFILE_FRAMES_MAX; i++) {
        struct profile_frame frame = { "f", "/bin/a", .source = "a.c", .line = i + 1 };
        const uint32_t frames[] = { profile_number_frame(profile, &frame), number(profile, "main", 0) };
        profile_add(profile, &(struct profile_stack){ "a", frames, 2, false, .process = NULL }, 1, 1);
    }
    size_t count = profile_entry_count(profile);
    for (size_t i = 0; i < count; i++) {
        assert_string_equal(frame_of(profile, i, 0)->name, "f");
        assert_string_equal(frame_of(profile, i, 1)->name, "main");
        assert_int_equal(frame_of(profile, i, 0)->line, i + 1 < count ? i + 1 : 0);
    }
    assert_int_equal(count, 24576 + 1);
    assert_survives_pprof(profile);
}

static void any_profile_survives_pprof(UNUSED void **state)
{
    struct random random = { 2 };
    for (size_t stack_count = 0; stack_count < 100; stack_count++) {
        AUTO(profile) *profile = random_profile(&random, stack_count);
        assert_survives_pprof(profile);
    }
}

static int read_packed(const struct buffer *packed)
{
    AUTO_BUFFER struct buffer bytes = { 0 };
    AUTO(profile) *profile = profile_new();
    size_t fixed_frames = profile_frame_count(profile);
    struct error error;

    gzip_compress(packed->data, packed->length, &bytes);
    int r = pprof_read_stacks(bytes.data, bytes.length, profile, &error);
    assert_true(r == 0 ||
                (profile_entry_count(profile) == 0 && profile_frame_count(profile) == fixed_frames));
    return r;
}

static void damaged_stacks_add_nothing(UNUSED void **state)
{
    struct random random = { 3 };
    AUTO(profile) *profile = random_profile(&random, 6);
    AUTO_BUFFER struct buffer bytes = { 0 }, packed = { 0 };
    struct error error;

    pprof_write_stacks(profile, &bytes);
    for (size_t length = 1; length < bytes.length; length++)
        assert_int_equal(pprof_read_stacks(bytes.data, length, profile, &error), -EBADMSG);

    assert_int_equal(gzip_expand(bytes.data, bytes.length, MIB, &packed), 0);
    size_t refused = 0;
    for (size_t i = 0; i < 4 * packed.length; i++) {
        char *byte = &packed.data[i / 4], old = *byte;
        *byte = (char)random_between(&random, 0, UINT8_MAX);
        refused += read_packed(&packed) < 0;
        *byte = old;
    }
    assert_true(refused > packed.length);
}

static void stacks_that_swell_are_refused(UNUSED void **state)
{
    AUTO_BUFFER struct buffer packed = { 0 };
    while (packed.length < PROFILE_DATA_MAX)
        buffer_add(&packed, "\x12\x00", 2); /* an empty sample */
    assert_int_equal(read_packed(&packed), -EBADMSG);
    buffer_add_char(&packed, 0);
    assert_int_equal(read_packed(&packed), -EFBIG);
}

static void base64_is_that_of_the_rfc(UNUSED void **state)
{
    static const char *const texts[] = { "", "Zg==", "Zm8=", "Zm9v", "Zm9v/w==", "Zm9v//4=" };
    static const char *const wrong[] = { "Zg", "Z===", "====", "Zg==Zg==", "Zm9\n", "Zm9-" };
    static const char plain[] = "foo\xff\xfe";

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        AUTO_BUFFER struct buffer text = { 0 }, bytes = { 0 };
        base64_add(&text, plain, i);
        assert_string_equal(buffer_text(&text), texts[i]);
        assert_int_equal(base64_decode(&bytes, text.data, text.length), 0);
        assert_int_equal(base64_decode(&bytes, wrong[i], strlen(wrong[i])), -EINVAL);
        assert_int_equal(bytes.length, i);
        assert_true(memcmp(bytes.data, plain, i) == 0 && bytes.data[i] == '\0');
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_stacks_are_summed_and_no_others),
        cmocka_unit_test(long_names_and_deep_stacks_are_cut),
        cmocka_unit_test(a_full_profile_keeps_its_weight_and_fits),
        cmocka_unit_test(lines_are_given_up_before_functions_and_callers),
        cmocka_unit_test(any_profile_survives_pprof),
        cmocka_unit_test(damaged_stacks_add_nothing),
        cmocka_unit_test(stacks_that_swell_are_refused),
        cmocka_unit_test(base64_is_that_of_the_rfc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
