/* A real opener, and this process as its container: a plain folder stands in for the cgroup and the root. */
#include "lib/protocol/opener_protocol.h"
#include "opener/files.h"
#include "opener/opener.h"
#include "scratch.h"

#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include <cmocka.h>

#define OTHER_USER 54321
#define SUBORDINATE 54322
#define PAGE ((size_t)sysconf(_SC_PAGESIZE))

static int channel = -1;
static pid_t opener;

static void start(uid_t owner, pid_t member)
{
    if (geteuid() != 0)
        skip();
    AUTO_FREE char *list = must_format("%d\n", member);
    scratch_write("cgroup.procs", list);
    assert_int_equal(chmod(".", 0755), 0);

    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    opener = fork();
    if (opener == 0) {
        close(ends[0]);
        opener_serve((struct opener_scope){ ends[1], open(".", O_RDONLY), open(".", O_PATH), owner,
                                            FILTER_ENFORCE, false });
    }
    close(ends[1]);
    channel = ends[0];
}

static int stop(void **state)
{
    int status = 0;
    if (channel >= 0) {
        close_fd(&channel);
        waitpid(opener, &status, 0);
    }
    return scratch_leave(state) < 0 || status != 0 ? -1 : 0;
}

static struct opener_reply reply;
static char contents[64];

/* Gives the failure. Sets `reply`, and `contents` to the start of the file. */
static int ask(struct opener_request request)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = { .room = { 0 } };
    struct iovec body = { &reply, sizeof reply };
    struct msghdr message = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control
    };
    assert_true(send(channel, &request, offsetof(struct opener_request, path) + strlen(request.path), 0) > 0);
    assert_int_equal(recvmsg(channel, &message, 0), sizeof reply);
    assert_int_equal(message.msg_controllen > 0, reply.failure == 0);

    memset(contents, 0, sizeof contents);
    if (reply.failure == 0) {
        AUTO_CLOSE int fd = -1;
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
        assert_true(read(fd, contents, sizeof contents - 1) >= 0);
    }
    return reply.failure;
}
#define ASK(...) ask((struct opener_request){ __VA_ARGS__ })

static void let_time_stamps_move(void)
{
    usleep((useconds_t)(3 * files_time_lag() / MICROSECOND));
}

/* Writes the file "program", and maps three pages of it. */
static struct opener_request map_program(const char *text)
{
    struct stat status;
    scratch_write("program", text);
    let_time_stamps_move();
    AUTO_CLOSE int fd = open("program", O_RDONLY);
    assert_int_equal(fstat(fd, &status), 0);
    void *address = mmap(NULL, 3 * PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
    return (struct opener_request){
        .type = OPEN_MAPPED,
        .pid = getpid(),
        .mapping = { .start = (uintptr_t)address,
                     .length = 3 * PAGE,
                     .file = { .inode = status.st_ino,
                               .major = major(status.st_dev),
                               .minor = minor(status.st_dev) } },
        .time = clock_monotonic(),
        .path = "/program",
    };
}

static void replace_program(void)
{
    scratch_write("other", "new");
    assert_int_equal(rename("other", "program"), 0);
}

static void a_replaced_file_is_found_through_a_split_mapping(UNUSED void **state)
{
    start(0, getpid());
    struct opener_request request = map_program("old");
    replace_program();
    assert_int_equal(ask(request), 0);
    assert_string_equal(contents, "old");

    void *address = (void *)request.mapping.start; // NOLINT(performance-no-int-to-ptr)
    assert_int_equal(munmap(address, PAGE), 0);
    assert_int_equal(ask(request), 0);
    assert_string_equal(contents, "old");

    assert_int_equal(munmap(address, 3 * PAGE), 0);
    assert_int_equal(ask(request), -ESTALE);
}

static void only_a_process_with_the_sampled_stack_is_the_same_program(UNUSED void **state)
{
    start(0, getpid());
    struct task_stat own;
    assert_int_equal(task_read_stat(AT_FDCWD, "/proc/self/stat", &own), 0);
    struct opener_request request = { .type = OPEN_MAPPINGS,
                                      .pid = getpid(),
                                      .tid = getpid(),
                                      .time = clock_monotonic(),
                                      .stack_pointer = (uintptr_t)__builtin_frame_address(0) };
    assert_int_equal(ask(request), 0);
    assert_int_equal(reply.is_same_program,
                     !(personality(UINT32_MAX) & ADDR_NO_RANDOMIZE) && own.is_randomized);

    request.stack_pointer -= 1024 * MIB;
    assert_int_equal(ask(request), 0);
    assert_false(reply.is_same_program);
}

static void of_the_host_only_the_debug_folder_is_opened(UNUSED void **state)
{
    start(0, getpid());
    assert_int_equal(ASK(.type = OPEN_HOST_DEBUG_FILE, .path = "/bin/sh"), -ENOENT);
    assert_int_equal(ASK(.type = OPEN_HOST_DEBUG_FILE, .path = DEBUG_FOLDER "/../../bin/env"), -ENOENT);
}

static void by_path_only_the_unchanged_file_will_do(UNUSED void **state)
{
    start(0, 1);
    struct opener_request request = map_program("old");
    assert_int_equal(ask(request), 0);
    let_time_stamps_move();
    scratch_write("program", "new");
    assert_int_equal(ask(request), -ESTALE);

    request.mapping.file.build_id_size = BUILD_ID_MAX;
    assert_int_equal(ask(request), 0);
}

static void a_file_rewritten_under_its_mapping_is_refused(UNUSED void **state)
{
    start(0, getpid());
    struct opener_request request = map_program("old");
    let_time_stamps_move();
    scratch_write("program", "new");
    assert_int_equal(ask(request), -ESTALE);
}

static void processes_outside_the_cgroup_are_refused(UNUSED void **state)
{
    start(0, getppid());
    struct opener_request request = map_program("old");
    assert_int_equal(unlink("program"), 0);
    assert_int_equal(ask(request), -ENOENT);
    assert_int_equal(ASK(.type = OPEN_MAPPINGS, .pid = getpid()), -ESRCH);
    assert_int_equal(ASK(.type = OPEN_MAPPINGS, .pid = getppid()), 0);
}

static void paths_stay_in_the_root_and_reach_only_ordinary_files(void **state)
{
    start(0, getpid());
    scratch_write("inside", "inside");
    AUTO_FREE char *outside = must_format("%s/inside", (char *)*state);
    assert_int_equal(symlink(outside, "absolute") | symlink("../../inside", "up") | mkfifo("fifo", 0666), 0);

    assert_int_equal(ASK(.type = OPEN_PATH, .path = "/up"), 0);
    assert_string_equal(contents, "inside");
    assert_int_equal(ASK(.type = OPEN_PATH, .path = "/absolute"), -ENOENT);
    assert_int_equal(ASK(.type = OPEN_PATH, .path = "/fifo"), -EINVAL);
    assert_int_equal(ASK(.type = OPEN_PATH, .path = "/"), -EINVAL);
    assert_true(ASK(.type = OPEN_PATH, .pid = getpid(), .path = "/proc/version") < 0);
    assert_true(ASK(.type = OPEN_PATH, .pid = getpid(), .path = "/proc/self/exe") < 0);
}

static void a_user_gets_only_what_that_user_can_read(UNUSED void **state)
{
    start(OTHER_USER, getpid());
    assert_int_equal(mkdir("closed", 0700), 0);
    scratch_write("closed/file", "secret");
    scratch_write("private", "secret");
    scratch_write("public", "public");
    assert_int_equal(chmod("private", 0640) | chmod("public", 0644), 0);

    assert_int_equal(ASK(.type = OPEN_MAPPINGS, .pid = getpid()), -EACCES);
    struct opener_request request = map_program("root's");
    assert_int_equal(unlink("program"), 0);
    assert_int_equal(ask(request), -EACCES);
    assert_int_equal(ASK(.type = OPEN_PATH, .path = "/public"), 0);
    assert_int_equal(ASK(.type = OPEN_PATH, .path = "/private"), -EACCES);
    assert_int_equal(ASK(.type = OPEN_PATH, .path = "/closed/file"), -EACCES);
}

static void write_id_map(pid_t pid, const char *name)
{
    AUTO_FREE char *path = must_format("/proc/%d/%s", pid, name);
    AUTO_CLOSE int fd = open(path, O_WRONLY);
    assert_true(dprintf(fd, "0 %d 1\n1 %d 1\n", OTHER_USER, SUBORDINATE) > 0);
}

/* As in a rootless container. */
static void a_user_gets_the_mapped_files_of_their_user_namespace(UNUSED void **state)
{
    if (geteuid() != 0)
        skip();
    struct opener_request request = map_program("old");
    scratch_write("roots", "secret");
    assert_int_equal(chown("program", SUBORDINATE, SUBORDINATE) | chmod("program", 0600) |
                         chmod("roots", 0600) | unlink("program"),
                     0);

    int status;
    request.pid = fork();
    if (request.pid == 0) {
        if (setresgid(OTHER_USER, OTHER_USER, OTHER_USER) == 0 &&
            setresuid(OTHER_USER, OTHER_USER, OTHER_USER) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0 &&
            unshare(CLONE_NEWUSER) == 0)
            raise(SIGSTOP);
        _exit(0);
    }
    if (waitpid(request.pid, &status, WUNTRACED) < 0 || !WIFSTOPPED(status))
        skip();

    write_id_map(request.pid, "uid_map");
    write_id_map(request.pid, "gid_map");
    start(OTHER_USER, request.pid);
    int of_roots = ASK(.type = OPEN_PATH, .path = "/roots");
    int r = ask(request);
    kill(request.pid, SIGKILL);
    waitpid(request.pid, NULL, 0);
    assert_int_equal(of_roots, -EACCES);
    assert_int_equal(r, 0);
    assert_string_equal(contents, "old");
}

static void a_jit_map_is_read_on_from_where_it_was_left(UNUSED void **state)
{
    start(0, 1);
    assert_int_equal(mkdir("tmp", 0755), 0);
    struct opener_request request = { .type = OPEN_JIT_MAP, .own_pid = 7, .time = clock_monotonic() };
    scratch_write("tmp/perf-7.map", "first\nsecond\n");
    assert_int_equal(ask(request), 0);
    assert_string_equal(contents, "first\nsecond\n");

    request.inode = reply.inode;
    request.offset = strlen("first\n");
    assert_int_equal(ask(request), 0);
    assert_string_equal(contents, "second\n");

    scratch_write("tmp/perf-7.map", "new\n");
    assert_int_equal(ask(request), 0);
    assert_int_equal(reply.offset, 0);
    assert_string_equal(contents, "new\n");

    let_time_stamps_move();
    assert_int_equal(ASK(.type = OPEN_JIT_MAP, .own_pid = 7, .time = clock_monotonic()), -ESTALE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_replaced_file_is_found_through_a_split_mapping, scratch_enter,
                                        stop),
        cmocka_unit_test_setup_teardown(only_a_process_with_the_sampled_stack_is_the_same_program,
                                        scratch_enter, stop),
        cmocka_unit_test_setup_teardown(of_the_host_only_the_debug_folder_is_opened, scratch_enter, stop),
        cmocka_unit_test_setup_teardown(by_path_only_the_unchanged_file_will_do, scratch_enter, stop),
        cmocka_unit_test_setup_teardown(a_file_rewritten_under_its_mapping_is_refused, scratch_enter, stop),
        cmocka_unit_test_setup_teardown(processes_outside_the_cgroup_are_refused, scratch_enter, stop),
        cmocka_unit_test_setup_teardown(paths_stay_in_the_root_and_reach_only_ordinary_files, scratch_enter,
                                        stop),
        cmocka_unit_test_setup_teardown(a_user_gets_only_what_that_user_can_read, scratch_enter, stop),
        cmocka_unit_test_setup_teardown(a_user_gets_the_mapped_files_of_their_user_namespace, scratch_enter,
                                        stop),
        cmocka_unit_test_setup_teardown(a_jit_map_is_read_on_from_where_it_was_left, scratch_enter, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
