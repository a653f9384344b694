/* The shared engine's maps, in the real kernel. */
#include "counters/counter_set.h"
#include "counters/shared/engine.h"
#include "lib/base/memory.h"
#include "lib/kernel/cgroup.h"
#include "lib/kernel/cgroup_mount.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

#define CAPACITY 2
#define RESUMPTIONS 10000

struct rig {
    struct machine machine;
    struct accounts *accounts;
    struct error error;
};

static void set_up(struct rig *rig)
{
    struct program program;
    assert_int_equal(machine_probe(&rig->machine, &rig->error), 0);
    assert_int_equal(program_load(CAPACITY, &program, &rig->error), 0);
    assert_int_equal(accounts_start(&program, &rig->machine.cpus, &rig->accounts, &rig->error), 0);
    assert_int_equal(shared_engine_start(accounts_program(rig->accounts), &rig->machine,
                                         &(struct event_list){ 0 }, &rig->machine.shared, &rig->error),
                     0);
}

static void tear_down(struct rig *rig)
{
    shared_engine_free(rig->machine.shared);
    accounts_free(rig->accounts);
    machine_release(&rig->machine);
}

static void test_a_full_map_refuses_with_the_reason(UNUSED void **state)
{
    struct rig rig;
    struct account *accounts[CAPACITY + 1];
    set_up(&rig);
    for (size_t i = 0; i <= CAPACITY; i++)
        assert_int_equal(account_open(rig.accounts, UINT64_MAX - i, 0, false, &accounts[i], &rig.error),
                         i < CAPACITY ? 0 : -ENOSPC);
    assert_non_null(strstr(rig.error.text, "map is full: raise max-containers"));
    account_close(accounts[0]);
    assert_int_equal(account_open(rig.accounts, UINT64_MAX - CAPACITY, 0, false, &accounts[0], &rig.error),
                     0);
    tear_down(&rig);
}

static void test_a_gap_that_first_shows_in_the_last_read_is_told(UNUSED void **state)
{
    struct rig rig;
    set_up(&rig);
    AUTO_CLOSE int root = cgroup_open_path("/", &rig.error);
    AUTO_FREE char *name = must_format("ociperf-unit-%d", getpid());
    mkdirat(root, name, 0755);
    AUTO_CLOSE int fd = openat(root, name, O_RDONLY | O_CLOEXEC);
    struct counts counts = { 0 };
    struct counter_set *set = NULL;
    struct account *account = NULL;
    uint64_t id;
    int r = cgroup_id(fd, &id) ?: account_open(rig.accounts, id, 0, false, &account, &rig.error);
    r = r
            ?: counter_set_open(&rig.machine, fd, account, &(struct group_plan){ .count = 1 }, &counts, &set,
                                &rig.error);
    unlinkat(root, name, AT_REMOVEDIR);
    assert_int_equal(r, 0);
    counter_set_read(set);
    assert_false(counter_set_has_gap(set));

    account->data->missed_events = true; /* NOLINT(clang-analyzer-core.NullDereference) */
    counter_set_settle(set);
    assert_true(counter_set_has_gap(set));
    counter_set_free(set);
    tear_down(&rig);
}

/* A guest test runs this too, on a kernel whose perf clock stands still now and then. */
static void test_no_resumption_misses_a_cpu_that_stayed_online(UNUSED void **state)
{
    struct rig rig;
    set_up(&rig);
    struct program kept = *accounts_program(rig.accounts);
    kept.is_inherited = true;

    int misses = 0;
    for (int i = 0; i < RESUMPTIONS; i++) {
        struct shared_engine *engine;
        assert_int_equal(
            shared_engine_start(&kept, &rig.machine, &(struct event_list){ 0 }, &engine, &rig.error), 0);
        assert_true(engine->resumes);
        for (size_t cpu = 0; cpu < possible_cpus(); cpu++)
            misses += engine->opened[cpu] != 0;
        shared_engine_free(engine);
    }
    assert_int_equal(misses, 0);
    tear_down(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_full_map_refuses_with_the_reason),
        cmocka_unit_test(test_a_gap_that_first_shows_in_the_last_read_is_told),
        cmocka_unit_test(test_no_resumption_misses_a_cpu_that_stayed_online),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
