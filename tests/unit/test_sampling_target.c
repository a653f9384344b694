#include "lib/base/clock.h"
#include "sampling/target.h"
#include "scratch.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void ignore(UNUSED const struct observation *observation, UNUSED void *userdata)
{
}

static bool is_named_after(struct target *target, uint64_t time)
{
    target_apply(target,
                 &(struct record){ .type = RECORD_COMM, .time = time, .pid = 7, .tid = 7, .text = "a" });
    const struct thread *thread = threads_find(&target->threads, 7);
    return thread && thread->tags.has_name;
}

static void what_another_cpu_tells_while_records_are_lost_is_not_believed(UNUSED void **state)
{
    struct target target = { .announce = ignore };
    uint64_t start = clock_monotonic() - SECOND;
    threads_init(&target.threads);

    assert_true(is_named_after(&target, start));
    target_apply(&target, &(struct record){ .type = RECORD_LOST, .time = start + 1, .lost = 1 });
    assert_false(is_named_after(&target, start + 2));
    assert_true(is_named_after(&target, clock_monotonic()));
    threads_release(&target.threads);
}

static int note(UNUSED int fd, const char *path, void *seen)
{
    const char *slash = strrchr(path, '/');
    assert_true(!slash || table_get(seen, path, (size_t)(slash - path)));
    assert_null(table_put(seen, path, strlen(path), seen));
    return 0;
}

/* Walks the working folder with a deadline that has passed. */
static size_t count_in_slices(void)
{
    AUTO_CLOSE int top = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct cgroup_walk walk = { 0 };
    struct table seen = { 0 };
    size_t count = 0;
    for (bool is_over = false; !is_over; count = seen.count) {
        is_over = cgroup_walk_continue(&walk, top, 0, note, &seen);
        assert_in_range(seen.count - count, 1, CGROUPS_OF_A_SLICE);
    }
    table_release(&seen, NULL);
    cgroup_walk_reset(&walk);
    return count;
}

static void make_children(const char *parent, int count)
{
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = must_format("%s/%d", parent, i);
        assert_int_equal(file_make_directories(path, 0700), 0);
    }
}

static void a_walk_visits_each_cgroup_once_in_slices_up_to_its_limits(UNUSED void **state)
{
    AUTO_BUFFER struct buffer deep = { 0 };
    for (int i = 0; i < CGROUP_WALK_DEPTH_MAX + 2; i++)
        buffer_add_text(&deep, "deep/");
    make_children(deep.data, 1);
    assert_int_equal(count_in_slices(), 1 + CGROUP_WALK_DEPTH_MAX);

    make_children("a/b", 300);
    assert_int_equal(count_in_slices(), 1 + CGROUP_WALK_DEPTH_MAX + 302);

    make_children("c", CGROUP_WALK_COUNT_MAX);
    assert_int_equal(count_in_slices(), CGROUP_WALK_COUNT_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_another_cpu_tells_while_records_are_lost_is_not_believed),
        cmocka_unit_test_setup_teardown(a_walk_visits_each_cgroup_once_in_slices_up_to_its_limits,
                                        scratch_enter, scratch_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
