/* The accounts that release 0.1.0 left in its BPF maps. */
#include "counters/common/machine.h"
#include "lib/accounting/migration.h"
#include "lib/base/memory.h"

#include <bpf/bpf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define CGROUP_ID UINT64_C(0x7777777777)
#define LABEL "events\npage-faults 1 2 0 0 0\n"

/* Of one CPU: time, switches, gaps, then value, enabled and running of each of 8 events. */
#define WORDS (3 + 8 * 3)

static void put_account(int map, uint32_t number, uint64_t scale)
{
    AUTO_FREE uint64_t *values = NEW_ARRAY(uint64_t, WORDS * possible_cpus());
    for (size_t cpu = 0; cpu < possible_cpus(); cpu++)
        memcpy(values + cpu * WORDS, (uint64_t[]){ 1000 * scale, 7 * scale, 0, 50 * scale, 0, 0, 9, 100, 60 },
               9 * sizeof *values);
    assert_int_equal(bpf_map_update_elem(map, &number, values, BPF_ANY), 0);
}

static void test_layout_1_is_taken_over_whole(UNUSED void **state)
{
    struct program earlier = { .layout = 1 }, program;
    memset(earlier.fds, -1, sizeof earlier.fds);
    earlier.fds[PART_WATCHED] = bpf_map_create(BPF_MAP_TYPE_HASH, "watched", 8, 4, 4, NULL);
    earlier.fds[PART_ACCOUNTS] = bpf_map_create(BPF_MAP_TYPE_PERCPU_HASH, "accounts", 4, WORDS * 8, 8, NULL);
    earlier.fds[PART_LABEL] = bpf_map_create(BPF_MAP_TYPE_ARRAY, "label", 4, 2048, 1, NULL);
    char label[2048] = LABEL;
    assert_int_equal(bpf_map_update_elem(earlier.fds[PART_LABEL], &(uint32_t){ 0 }, label, BPF_ANY), 0);
    put_account(earlier.fds[PART_ACCOUNTS], 41, 1);
    put_account(earlier.fds[PART_ACCOUNTS], 42, 2);
    bpf_map_update_elem(earlier.fds[PART_WATCHED], &(uint64_t){ CGROUP_ID }, &(uint32_t){ 42 }, BPF_ANY);

    struct machine machine;
    struct accounts *accounts;
    struct error error;
    assert_int_equal(machine_probe(&machine, &error), 0);
    assert_int_equal(program_load(4, &program, &error), 0);
    assert_int_equal(accounts_start(&program, &machine.cpus, &accounts, &error), 0);
    migration_copy_label(&earlier, accounts_program(accounts));
    migration_copy_accounts(&earlier, accounts, &machine.cpus);

    memset(label, 0, sizeof label);
    bpf_map_lookup_elem(accounts_program(accounts)->fds[PART_LABEL], &(uint32_t){ 0 }, label);
    assert_string_equal(label, LABEL);
    assert_null(accounts_find_kept(accounts, 42, CGROUP_ID + 1));
    for (uint32_t scale = 1; scale <= 2; scale++) {
        struct account *account = accounts_find_kept(accounts, 40 + scale, CGROUP_ID);
        account_update(account);
        assert_int_equal(account->data->state, scale == 1 ? ACCOUNT_CLOSED : ACCOUNT_OPEN);
        assert_int_equal(account->program.time, 1000 * scale * possible_cpus());
        assert_int_equal(account->program.switches, 7 * scale * possible_cpus());
        assert_int_equal(account->program.events[0].value, 50 * scale * possible_cpus());
        assert_int_equal(account->program.events[1].missed, 40 * possible_cpus());
    }

    struct account *newer;
    assert_int_equal(account_open(accounts, CGROUP_ID + 1, 0, false, &newer, &error), 0);
    assert_int_equal(newer->data->number, 43);
    accounts_free(accounts);
    machine_release(&machine);
    program_release(&earlier);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(test_layout_1_is_taken_over_whole) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
