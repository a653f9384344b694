#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "random.h"
#include "worker/dispatch.h"
#include "worker/earlier_mappings.h"
#include "worker/processes/listing.h"

#include <sys/mman.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define PIDS 4
#define ADDRESSES 48

static const char *const paths[] = { "/bin/a", "/lib/b", "/lib/c", "//anon" };

/* The model: what backs each address of each process. */
struct space {
    struct place {
        const char *path; /* NULL if it is unmapped */
        uint64_t offset;
        bool is_copy;
    } places[ADDRESSES];
};

static struct record any_mmap(struct random *random, pid_t pid, struct space *space)
{
    struct record record = { .type = RECORD_MMAP, .pid = pid, .tid = pid };
    struct record_mmap *mmap = &record.mmap;
    record.text = RANDOM_PICK(random, paths);
    mmap->start = random_between(random, 0, ADDRESSES - 1);
    uint64_t longest = random_between(random, 0, 9) == 0 ? ADDRESSES : 4;
    mmap->length = random_between(random, 0, MIN(longest, ADDRESSES - mmap->start));
    mmap->offset = random_between(random, 0, 1000);
    mmap->file.build_id_size = (uint8_t)random_between(random, 0, 1);
    for (uint64_t i = 0; i < mmap->length; i++) {
        struct place *place = &space->places[mmap->start + i];
        if (path_is_anonymous(record.text) && place->path && !path_is_anonymous(place->path))
            place->is_copy = true;
        else
            *place = (struct place){ record.text, mmap->offset + i, false };
    }
    return record;
}

static struct record any_record(struct random *random, struct space spaces[PIDS + 1])
{
    pid_t pid = (pid_t)random_between(random, 1, PIDS), parent = (pid_t)random_between(random, 1, PIDS);
    uint64_t kind = random_between(random, 0, 39);
    if (kind == 0) {
        spaces[pid] = (struct space){ 0 };
        return (struct record){ .type = RECORD_COMM, .pid = pid, .tid = pid, .is_exec = true };
    }
    if (kind == 1)
        return (struct record){ .type = RECORD_COMM, .pid = pid, .tid = pid };
    if (kind == 2)
        return (struct record){ .type = RECORD_EXIT, .pid = pid, .tid = PIDS + 1 };
    if (kind > 4)
        return any_mmap(random, pid, &spaces[pid]);
    spaces[pid] = spaces[parent];
    return (struct record){
        .type = RECORD_FORK, .pid = pid, .tid = pid == parent ? PIDS + 1 : pid, .parent = { parent, parent }
    };
}

static void assert_space_is(const struct process *process, const struct space *space)
{
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct mapping *mapping = process ? process_find_mapping(process, address) : NULL;
        const struct place *place = &space->places[address];
        assert_int_equal(mapping != NULL, place->path != NULL);
        if (mapping && place->path) {
            assert_string_equal(mapping->module ? mapping->module->path : "//anon", place->path);
            assert_int_equal(mapping->offset + address - mapping->start, place->offset);
            assert_int_equal(mapping->module && mapping->module->is_copy, place->is_copy);
        }
    }
}

static void mappings_follow_mmap_fork_and_exec(UNUSED void **state)
{
    struct random random = { 1 };
    struct space spaces[PIDS + 1] = { 0 };
    struct processes processes;
    processes_init(&processes, NULL);

    for (int round = 0; round < 10000; round++) {
        struct record record = any_record(&random, spaces);
        processes_apply(&processes, &record);
        size_t mappings = 0;
        for (pid_t pid = 1; pid <= PIDS; pid++) {
            const struct process *process = processes_find(&processes, pid);
            assert_space_is(process, &spaces[pid]);
            mappings += process ? process->mapping_count : 0;
        }
        assert_int_equal(processes.mapping_count, mappings);
    }

    for (pid_t pid = 1; pid <= PIDS; pid++)
        processes_apply(&processes, &(struct record){ .type = RECORD_COMM, .pid = pid, .is_exec = true });
    assert_int_equal(processes.modules.shared.count, 0);
    processes_release(&processes);
}

static void map_and_exit(struct processes *processes, pid_t pid)
{
    struct record record = { .type = RECORD_MMAP, .pid = pid, .tid = pid, .text = "/a", .mmap.length = 1 };
    processes_apply(processes, &record);
    processes_apply(processes, &(struct record){ .type = RECORD_EXIT, .pid = pid, .tid = pid });
}

static size_t mappings_at_sample(struct processes *processes, pid_t pid, pid_t tid, bool in_kernel)
{
    struct record sample = { .type = RECORD_SAMPLE, .pid = pid, .tid = tid, .sample.in_kernel = in_kernel };
    return processes_meet(processes, &sample)->mapping_count;
}

static void mappings_outlast_an_exit_but_do_not_pass_to_the_pids_next_owner(UNUSED void **state)
{
    struct processes processes;
    processes_init(&processes, NULL);
    map_and_exit(&processes, 1);
    assert_int_equal(mappings_at_sample(&processes, 1, 1, true), 1);
    assert_int_equal(mappings_at_sample(&processes, 1, 2, false), 1);
    assert_int_equal(mappings_at_sample(&processes, 1, 1, false), 0);

    map_and_exit(&processes, 3);
    processes_apply(&processes, &(struct record){ .type = RECORD_COMM, .pid = 1, .time = MINUTE });
    assert_null(processes_find(&processes, 3));
    assert_non_null(processes_find(&processes, 1));
    processes_release(&processes);
}

static void past_the_limit_the_process_seen_longest_ago_is_forgotten(UNUSED void **state)
{
    struct processes processes;
    processes_init(&processes, NULL);
    for (pid_t pid = 2; pid <= PROCESSES_MAX + 1; pid++) {
        mappings_at_sample(&processes, 1, 1, false);
        mappings_at_sample(&processes, pid, pid, false);
    }
    assert_int_equal(processes.by_pid.count, PROCESSES_MAX);
    assert_non_null(processes_find(&processes, 1));
    assert_null(processes_find(&processes, 2));
    processes_release(&processes);
}

static bool is_complete_after_exec(struct session *session, uint64_t time)
{
    struct {
        struct message head;
        struct worker_record body;
    } exec = { { .type = WORKER_RECORD, .size = sizeof exec.body },
               { .record = { .type = RECORD_COMM, .time = time, .pid = 7, .tid = 7, .is_exec = true } } };
    dispatch_message(session, &exec.head);
    const struct process *process = processes_find(&session->processes, 7);
    return process && process->complete;
}

static void what_another_cpu_tells_while_records_are_lost_is_not_believed(UNUSED void **state)
{
    struct worker worker = { 0 };
    AUTO_FREE struct worker_begin *begin = must_calloc(1, sizeof *begin + 1);
    struct session *session = session_new(&worker, 1, begin);
    struct {
        struct message head;
        uint64_t until;
    } blind = { { .type = WORKER_BLIND, .size = sizeof blind.until }, 3 };

    assert_true(is_complete_after_exec(session, 1));
    dispatch_message(session, &blind.head);
    assert_false(is_complete_after_exec(session, 2));
    assert_true(is_complete_after_exec(session, 3));
    session_free(session);
}

static size_t mappings_from_late_listing(bool is_same_program, uint64_t latest_time)
{
    static const char maps[] = "400000-401000 r-xp 00000000 08:01 7 /bin/a\n";
    struct worker worker = { 0 };
    AUTO_FREE struct worker_begin *begin = must_calloc(1, sizeof *begin + 1);
    struct session *session = session_new(&worker, 1, begin);
    const struct record sample = { .type = RECORD_SAMPLE, .pid = 7, .tid = 7, .time = 1 };
    AUTO_CLOSE int fd = memfd_create("maps", MFD_CLOEXEC);
    assert_int_equal(write(fd, maps, strlen(maps)), strlen(maps));
    listings_put(&session->listings, 7, fd, 2, is_same_program);
    session->latest_time = latest_time;
    session->waiting_reports = 1;

    struct process *process = processes_meet(&session->processes, &sample);
    assert_true(earlier_mappings_add(session, process, &sample, "a"));
    size_t count = process->mapping_count;
    session_free(session);
    return count;
}

static void a_listing_from_after_the_last_record_needs_evidence(UNUSED void **state)
{
    assert_int_equal(mappings_from_late_listing(false, 1), 0);
    assert_int_equal(mappings_from_late_listing(true, 1), 1);
    assert_int_equal(mappings_from_late_listing(false, 3), 1);
}

static void a_listing_that_failed_is_asked_for_again_after_a_pause(UNUSED void **state)
{
    struct worker worker = { .channel.fd = -1 };
    AUTO_FREE struct worker_begin *begin = must_calloc(1, sizeof *begin + 1);
    struct session *session = session_new(&worker, 1, begin);
    struct record sample = { .type = RECORD_SAMPLE, .pid = 7, .tid = 7, .time = 1 };
    struct process *process = processes_meet(&session->processes, &sample);
    listings_put(&session->listings, 7, -ETIMEDOUT, 2, false);
    session->latest_time = 3;

    assert_true(earlier_mappings_add(session, process, &sample, "a"));
    assert_int_equal(session->warnings, 1);
    sample.time = SECOND;
    assert_true(earlier_mappings_add(session, process, &sample, "a"));
    sample.time = MINUTE;
    assert_false(earlier_mappings_add(session, process, &sample, "a")); /* it waits for the opener */
    session_free(session);
    channel_release(&worker.channel);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mappings_follow_mmap_fork_and_exec),
        cmocka_unit_test(mappings_outlast_an_exit_but_do_not_pass_to_the_pids_next_owner),
        cmocka_unit_test(past_the_limit_the_process_seen_longest_ago_is_forgotten),
        cmocka_unit_test(a_listing_from_after_the_last_record_needs_evidence),
        cmocka_unit_test(a_listing_that_failed_is_asked_for_again_after_a_pause),
        cmocka_unit_test(what_another_cpu_tells_while_records_are_lost_is_not_believed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
