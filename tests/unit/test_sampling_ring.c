/* A real ring, into which the kernel writes records of what this process does. */
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "random.h"
#include "sampling/decode.h"
#include "sampling/ring.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cmocka.h>

struct rig {
    int cpu;
    struct ring *ring;
    int event;
    uint64_t event_id;
    uint64_t time; /* of the last record */
    size_t bytes;  /* read so far */
    size_t wrapped;
};

static int set_up(void **state)
{
    struct rig *rig = *state = NEW(struct rig);
    struct error error;
    cpu_set_t only;

    rig->event = -1;
    rig->cpu = sched_getcpu();
    CPU_ZERO(&only);
    CPU_SET((size_t)rig->cpu, &only);
    assert_int_equal(sched_setaffinity(0, sizeof only, &only), 0);
    if (ring_open(rig->cpu, RING_SIZE_LEAST, &rig->ring, &error) < 0)
        fail_msg("%s", error.text);
    rig->time = clock_monotonic();
    return 0;
}

static int tear_down(void **state)
{
    AUTO_FREE struct rig *rig = *state;
    close_fd(&rig->event);
    ring_free(rig->ring);
    return 0;
}

static void redirect(struct rig *rig, struct perf_event_attr attr)
{
    attr.type = PERF_TYPE_SOFTWARE;
    attr.disabled = true;
    ring_prepare_attr(&attr);
    rig->event = (int)syscall(SYS_perf_event_open, &attr, 0, rig->cpu, -1, PERF_FLAG_FD_CLOEXEC);
    assert_true(rig->event >= 0);
    assert_int_equal(ioctl(rig->event, PERF_EVENT_IOC_ID, &rig->event_id), 0);
    assert_int_equal(ioctl(rig->event, PERF_EVENT_IOC_SET_OUTPUT, ring_fd(rig->ring)), 0);
    assert_int_equal(ioctl(rig->event, PERF_EVENT_IOC_ENABLE, 0), 0);
}

static bool next(struct rig *rig, struct record *ret)
{
    const struct perf_event_header *header = ring_next(rig->ring);
    if (!header)
        return false;
    assert_int_equal(record_decode(header, header->size, true, ret), header->size);
    assert_int_equal(ret->event_id, rig->event_id);
    assert_int_equal(ret->cpu, rig->cpu);
    /* A LOST record is stamped after the record that it precedes. */
    if (ret->type != RECORD_LOST) {
        assert_in_range(ret->time, rig->time, clock_monotonic());
        rig->time = ret->time;
    }
    rig->wrapped += rig->bytes % RING_SIZE_LEAST + header->size > RING_SIZE_LEAST;
    rig->bytes += header->size;
    return true;
}

static struct record expect(struct rig *rig, enum record_type type, pid_t tid)
{
    struct record record = { 0 };
    assert_true(next(rig, &record));
    assert_int_equal(record.type, type);
    assert_int_equal(record.pid, tid);
    assert_int_equal(record.tid, tid);
    return record;
}

/* Names of both sizes that a record pads to, so that the ring's end cuts records at every place. */
static const char *name_of(unsigned number)
{
    static char name[TASK_NAME_SIZE];
    struct random random = { (uint64_t)number * number };
    snprintf(name, sizeof name, "%0*u", (int)random_between(&random, 1, 15), number);
    return name;
}

static void rename_self(unsigned first, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        assert_int_equal(prctl(PR_SET_NAME, name_of(first + i)), 0);
}

static void every_record_is_right_over_many_laps(void **state)
{
    struct rig *rig = *state;
    struct random random = { 1 };
    redirect(rig, (struct perf_event_attr){ .config = PERF_COUNT_SW_DUMMY, .comm = true });

    for (unsigned written = 0, read = 0; rig->bytes < 200 * RING_SIZE_LEAST;) {
        unsigned count = (unsigned)random_between(&random, 0, 1000 - (written - read));
        rename_self(written, count);
        written += count;
        for (uint64_t left = random_between(&random, 0, 1000); left > 0 && read < written; left--)
            assert_string_equal(expect(rig, RECORD_COMM, getpid()).text, name_of(read++));
        if (read == written)
            assert_null(ring_next(rig->ring));
    }
    assert_true(rig->wrapped > 100);
}

static void long_records_wrap_whole(void **state)
{
    struct rig *rig = *state;
    struct random random = { 2 };
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    redirect(rig, (struct perf_event_attr){ .config = PERF_COUNT_SW_DUMMY, .mmap = true, .mmap2 = true });

    while (rig->bytes < 40 * RING_SIZE_LEAST) {
        char name[250] = { 0 };
        for (size_t i = random_between(&random, 1, sizeof name - 1); i > 0; i--)
            name[i - 1] = (char)random_between(&random, 'a', 'z');
        AUTO_CLOSE int fd = memfd_create(name, MFD_CLOEXEC);
        size_t length = page * random_between(&random, 1, 9), offset = page * random_between(&random, 0, 9);
        void *start = mmap(NULL, length, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, (off_t)offset);
        assert_int_equal(munmap(start, length), 0);

        struct stat file;
        assert_int_equal(fstat(fd, &file), 0);
        AUTO_FREE char *path = must_format("/memfd:%s (deleted)", name);
        struct record record = expect(rig, RECORD_MMAP, getpid());
        assert_string_equal(record.text, path);
        assert_int_equal(record.mmap.start, (uintptr_t)start);
        assert_int_equal(record.mmap.length, length);
        assert_int_equal(record.mmap.offset, offset);
        assert_int_equal(record.mmap.file.inode, file.st_ino);
    }
    assert_true(rig->wrapped > 30);
}

static void an_overrun_is_counted_exactly_and_spoils_no_record(void **state)
{
    struct rig *rig = *state;
    redirect(rig, (struct perf_event_attr){ .config = PERF_COUNT_SW_DUMMY, .comm = true });

    for (unsigned written = 2000; written < 2020; written++) {
        unsigned read = 0;
        rename_self(0, written);
        for (struct record record; next(rig, &record);)
            assert_string_equal(record.text, name_of(read++));
        rename_self(written, 1);
        assert_int_equal(expect(rig, RECORD_LOST, getpid()).lost, written - read);
        assert_string_equal(expect(rig, RECORD_COMM, getpid()).text, name_of(written));
        assert_null(ring_next(rig->ring));
    }
}

static void a_ring_wakes_its_reader_at_a_quarter(void **state)
{
    struct rig *rig = *state;
    struct pollfd readable = { .fd = ring_fd(rig->ring), .events = POLLIN };
    const unsigned eighth = RING_SIZE_LEAST / 8 / 64; /* records take 56 or 64 bytes */
    redirect(rig, (struct perf_event_attr){ .config = PERF_COUNT_SW_DUMMY, .comm = true });

    rename_self(0, eighth);
    assert_int_equal(poll(&readable, 1, 0), 0);
    rename_self(0, 2 * eighth);
    assert_int_equal(poll(&readable, 1, 30000), 1);
    assert_int_equal(readable.revents, POLLIN);
}

static void a_fork_gives_the_namespaces_that_proc_shows(void **state)
{
    struct rig *rig = *state;
    struct task_namespaces own;
    assert_int_equal(task_read_namespaces(getpid(), &own), 0);
    redirect(rig,
             (struct perf_event_attr){ .config = PERF_COUNT_SW_DUMMY, .task = true, .namespaces = true });

    pid_t child = fork();
    if (child == 0)
        _exit(0);
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_int_equal(expect(rig, RECORD_FORK, child).parent.tid, getpid());
    struct record record = expect(rig, RECORD_NAMESPACES, child);
    assert_memory_equal(&record.namespaces, &own, sizeof own);
}

static void samples_decode(void **state)
{
    struct rig *rig = *state;
    redirect(rig, (struct perf_event_attr){ .config = PERF_COUNT_SW_CPU_CLOCK,
                                            .sample_period = MILLISECOND,
                                            .exclude_kernel = true });

    for (int count = 0; count < 20;) {
        struct record record;
        if (!next(rig, &record) || record.type == RECORD_THROTTLE)
            continue;
        assert_int_equal(record.type, RECORD_SAMPLE);
        assert_int_equal(record.tid, getpid());
        assert_int_equal(record.sample.period, MILLISECOND);
        assert_int_not_equal(record.sample.cgroup_id, 0);
        assert_false(record.sample.in_kernel);
        count++;
    }
}

static void a_size_is_rounded_down_and_freeing_closes_the_descriptor(void **state)
{
    struct rig *rig = *state;
    struct ring *ring;
    struct error error;

    assert_int_equal(ring_open(rig->cpu, 3 * RING_SIZE_LEAST, &ring, &error), 0);
    assert_int_equal(ring_size(ring), 2 * RING_SIZE_LEAST);
    assert_null(ring_next(ring));
    int fd = ring_fd(ring);
    ring_free(ring);
    assert_int_equal(fcntl(fd, F_GETFD), -1);
}

/* Rings are opened anew whenever a first reader comes. */
static void rings_leave_no_memory_behind(void **state)
{
    struct rig *rig = *state;
    const int settling = 20, rounds = 100;
    size_t before = 0;

    for (int round = 0; round < settling + rounds; round++) {
        struct ring *ring;
        struct error error;
        if (round == settling)
            before = mallinfo2().uordblks;
        assert_int_equal(ring_open(rig->cpu, RING_SIZE_LEAST, &ring, &error), 0);
        ring_free(ring);
    }
    assert_in_range(mallinfo2().uordblks, 0, before + 8 * (size_t)rounds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_record_is_right_over_many_laps, set_up, tear_down),
        cmocka_unit_test_setup_teardown(long_records_wrap_whole, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_overrun_is_counted_exactly_and_spoils_no_record, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_ring_wakes_its_reader_at_a_quarter, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_fork_gives_the_namespaces_that_proc_shows, set_up, tear_down),
        cmocka_unit_test_setup_teardown(samples_decode, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_size_is_rounded_down_and_freeing_closes_the_descriptor, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(rings_leave_no_memory_behind, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
