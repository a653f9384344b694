#include "lib/base/memory.h"
#include "runs.h"
#include "storage/state_input.h"
#include "storage/state_output.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void save_tally(const struct saved_tally *tally, void *lines)
{
    state_add_tally(lines, tally);
}

static struct buffer render(const struct registry *registry)
{
    AUTO_BUFFER struct buffer header = { 0 };
    struct buffer out = { 0 };
    struct state_lines lines = { .last_serial = registry_last_serial(registry) };
    for (struct run *run = NULL; (run = registry_next(registry, run));)
        state_add_run(&lines, &(struct saved_run){ .run = run });
    registry_save_tallies(registry, save_tally, &lines);
    state_put_header(&lines, "boot", &(struct health){ 0 }, &header);
    state_put(&header, &lines, &out, NULL);
    state_lines_release(&lines);
    return out;
}

static struct run *with_path(struct run *run)
{
    run->container->cgroup_path = must_strdup("/a \"b\"\n");
    return run;
}

static struct buffer example(void)
{
    struct registry *registry = registry_new(UINT64_MAX, UINT64_MAX);
    add_ended(registry, with_path(make_run("a", "one", "idle", 0, 5)));
    add_ended(registry, with_path(make_run("b", "two", "shop", 1000, 7)));
    add_running(registry, with_path(make_run("b", "two", "shop", 1000, UINT64_MAX - 7)));
    struct buffer out = render(registry);
    registry_free(registry);
    return out;
}

static void a_restored_registry_is_saved_as_it_was(UNUSED void **unused)
{
    AUTO_BUFFER struct buffer first = example();
    AUTO_SAVED_STATE struct saved_state state;
    struct error error;
    assert_int_equal(saved_state_parse(first.data, first.length, &state, &error), 0);
    assert_int_equal(state.run_count, 3);

    struct registry *registry = registry_new(UINT64_MAX, UINT64_MAX);
    registry_restore(registry, &state);
    AUTO_BUFFER struct buffer second = render(registry);
    assert_string_equal(second.data, first.data);
    registry_free(registry);
}

static void a_file_cut_or_changed_at_any_byte_gives_nothing(UNUSED void **unused)
{
    AUTO_BUFFER struct buffer whole = example();
    struct saved_state state;
    struct error error;

    for (size_t at = 0; at < whole.length; at++) {
        AUTO_FREE char *cut = must_strndup(whole.data, at);
        assert_int_equal(saved_state_parse(cut, at, &state, &error), -EBADMSG);
        assert_int_equal(state.run_count + state.tally_count, 0);

        whole.data[at] ^= 1;
        assert_true(saved_state_parse(whole.data, whole.length, &state, &error) < 0);
        whole.data[at] ^= 1;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_restored_registry_is_saved_as_it_was),
        cmocka_unit_test(a_file_cut_or_changed_at_any_byte_gives_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
