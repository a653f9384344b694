/* Each filter, in a child of its own. The forbidden calls have arguments with which they would do nothing. */
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/sandbox/syscall_filter.h"
#include "lib/sandbox/syscall_lists.h"

#include <asm/termbits.h>
#include <fcntl.h>
#include <pthread.h>
#include <pwd.h>
#include <seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cmocka.h>

struct call {
    const char *name;
    long arguments[4];
};

static char said[1024];

static void make_call(const void *userdata)
{
    const struct call *call = userdata;
    const long *a = call->arguments;
    syscall(seccomp_syscall_resolve_name(call->name), a[0], a[1], a[2], a[3], 0, 0);
}

static void enter(enum filter_role role, enum filter_mode mode)
{
    struct error error;
    if (syscall_filter_enter(role, mode, 0, &error) < 0)
        _exit(2);
}

/* Gives the child's status, and sets `said` to its standard error. */
static int in_child(enum filter_role role, enum filter_mode mode, void (*work)(const void *),
                    const void *userdata)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t pid = fork();
    if (pid == 0) {
        dup2(ends[1], STDERR_FILENO);
        signal(SIGABRT, SIG_DFL);
        prctl(PR_SET_DUMPABLE, 0);
        enter(role, mode);
        work(userdata);
        _exit(0);
    }
    close(ends[1]);
    memset(said, 0, sizeof said);
    assert_true(read(ends[0], said, sizeof said - 1) >= 0);
    close(ends[0]);
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return status;
}

static void assert_ended_by(int status, const char *name)
{
    AUTO_FREE char *expected = must_format("forbidden system call %s (", name);
    if (!strstr(said, expected) || !WIFSIGNALED(status) || WTERMSIG(status) != SIGABRT)
        fail_msg("%s: status %#x, and it said '%s'", name, status, said);
}

#define FORBIDDEN(role, name, ...)                                                                           \
    assert_ended_by(in_child(role, FILTER_ENFORCE, make_call, &(struct call){ name, { __VA_ARGS__ } }), name)

static void assert_is_contained(enum filter_role role)
{
    FORBIDDEN(role, "execve", 0);
    FORBIDDEN(role, "execveat", -1);
    FORBIDDEN(role, "socket", AF_INET, -1);
    FORBIDDEN(role, "socket", AF_INET6, -1);
    FORBIDDEN(role, "kill", getpid(), 0);
    FORBIDDEN(role, "tgkill", getpid(), getpid(), 0);
    FORBIDDEN(role, "prlimit64", getpid());
    FORBIDDEN(role, "setresuid", -1, -1, -1);
    FORBIDDEN(role, "setns", -1);
    FORBIDDEN(role, "mount", 0);
    FORBIDDEN(role, "process_vm_writev", 0);
    if (!SYSCALLS_FOR_SANITIZER) {
        FORBIDDEN(role, "clone", CLONE_SIGHAND | SIGCHLD);
        FORBIDDEN(role, "ptrace", -1);
        FORBIDDEN(role, "ioctl", -1, TIOCSTI);
    }
}

static void the_collector_cannot_execute_fork_or_reach_a_network(UNUSED void **state)
{
    assert_is_contained(FILTER_COLLECTOR);
}

/* counters/common/fit.c does so only on a machine with several kinds of core. */
static void the_collector_moves_itself_but_no_other_to_a_cpu(UNUSED void **state)
{
    assert_int_equal(
        in_child(FILTER_COLLECTOR, FILTER_ENFORCE, make_call, &(struct call){ .name = "sched_setaffinity" }),
        0);
    FORBIDDEN(FILTER_COLLECTOR, "sched_setaffinity", getpid());
}

static void nor_can_an_opener_which_has_no_sockets_and_no_new_code(UNUSED void **state)
{
    assert_is_contained(FILTER_OPENER);
    FORBIDDEN(FILTER_OPENER, "socket", AF_UNIX, -1);
    FORBIDDEN(FILTER_OPENER, "unlinkat", -1);
    FORBIDDEN(FILTER_OPENER, "perf_event_open", 0);
    FORBIDDEN(FILTER_OPENER, "mprotect", 0, 0, PROT_READ | PROT_EXEC);
}

static void open_root(UNUSED const void *userdata)
{
    _exit(open("/", O_RDONLY) < 0 && errno == EACCES ? 0 : 1);
}

static void the_worker_opens_nothing(UNUSED void **state)
{
    assert_is_contained(FILTER_WORKER);
    FORBIDDEN(FILTER_WORKER, "socket", AF_UNIX, -1);
    FORBIDDEN(FILTER_WORKER, "openat2", -1);
    FORBIDDEN(FILTER_WORKER, "memfd_create", 0);
    FORBIDDEN(FILTER_WORKER, "mmap", 0, 0, PROT_EXEC);
    if (!SYSCALLS_FOR_SANITIZER)
        assert_int_equal(in_child(FILTER_WORKER, FILTER_ENFORCE, open_root, NULL), 0);
}

static void the_server_opens_no_file_and_no_other_network_socket(UNUSED void **state)
{
    assert_is_contained(FILTER_SERVER);
    FORBIDDEN(FILTER_SERVER, "unlinkat", -1);
    FORBIDDEN(FILTER_SERVER, "mmap", 0, 0, PROT_EXEC);
    if (!SYSCALLS_FOR_SANITIZER)
        assert_int_equal(in_child(FILTER_SERVER, FILTER_ENFORCE, open_root, NULL), 0);
}

static void the_launcher_may_execute_but_not_change_the_host(UNUSED void **state)
{
    assert_int_equal(in_child(FILTER_LAUNCHER, FILTER_ENFORCE, make_call, &(struct call){ .name = "execve" }),
                     0);
    FORBIDDEN(FILTER_LAUNCHER, "mount", 0);
    FORBIDDEN(FILTER_LAUNCHER, "finit_module", -1);
    FORBIDDEN(FILTER_LAUNCHER, "bpf", -1);
    FORBIDDEN(FILTER_LAUNCHER, "process_vm_writev", 0);
}

static void log_and_off_let_a_forbidden_call_pass(UNUSED void **state)
{
    for (enum filter_mode mode = FILTER_LOG; mode <= FILTER_OFF; mode++)
        assert_int_equal(in_child(FILTER_COLLECTOR, mode, make_call, &(struct call){ .name = "execve" }), 0);
}

static pthread_barrier_t filtered;

static void *call_when_filtered(void *call)
{
    pthread_barrier_wait(&filtered);
    make_call(call);
    return NULL;
}

static void filter_after_a_thread_started(UNUSED const void *userdata)
{
    pthread_t thread;
    pthread_barrier_init(&filtered, NULL, 2);
    pthread_create(&thread, NULL, call_when_filtered, &(struct call){ .name = "execve" });
    enter(FILTER_COLLECTOR, FILTER_ENFORCE);
    pthread_barrier_wait(&filtered);
    pthread_join(thread, NULL);
}

static void all_threads_are_filtered(UNUSED void **state)
{
    assert_ended_by(in_child(FILTER_COLLECTOR, FILTER_OFF, filter_after_a_thread_started, NULL), "execve");
}

static int compare_bytes(const void *a, const void *b)
{
    return *(const char *)a - *(const char *)b;
}

static void *use_memory_and_time(UNUSED void *userdata)
{
    char *blocks[64];
    for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
        blocks[i] = NEW_ARRAY(char, (i + 1) * 4 * KIB);
    qsort(blocks[1], 8 * KIB, 1, compare_bytes);
    for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
        free(blocks[i]);
    tzset();
    return NULL;
}

static void use_the_c_library(const void *userdata)
{
    enum filter_role role = *(const enum filter_role *)userdata;
    pthread_t thread;
    use_memory_and_time(NULL);

    /* isatty, before glibc 2.42 and since. */
    ioctl(STDERR_FILENO, TCGETS, &(struct termios){ 0 });
    ioctl(STDERR_FILENO, TCGETS2, &(struct termios2){ 0 });
    if (role != FILTER_WORKER &&
        (pthread_create(&thread, NULL, use_memory_and_time, NULL) != 0 || pthread_join(thread, NULL) != 0))
        _exit(1);
    if (role == FILTER_COLLECTOR && !getpwuid(0))
        _exit(1);
}

static void the_c_library_works(UNUSED void **state)
{
    for (enum filter_role role = FILTER_COLLECTOR; role <= FILTER_SERVER; role++)
        if (in_child(role, FILTER_ENFORCE, use_the_c_library, &role) != 0)
            fail_msg("role %d: %s", role, said);
}

/* A misspelt name would be skipped like one of another architecture. */
static void every_listed_name_is_a_system_call(UNUSED void **state)
{
    for (const struct syscall_rule *rule = syscall_rules; rule->names; rule++) {
        AUTO_FREE char *names = must_strdup(rule->names);
        for (char *rest = names, *name; (name = strsep(&rest, " "));)
            if (seccomp_syscall_resolve_name(name) == __NR_SCMP_ERROR)
                fail_msg("'%s'", name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_collector_cannot_execute_fork_or_reach_a_network),
        cmocka_unit_test(the_collector_moves_itself_but_no_other_to_a_cpu),
        cmocka_unit_test(nor_can_an_opener_which_has_no_sockets_and_no_new_code),
        cmocka_unit_test(the_worker_opens_nothing),
        cmocka_unit_test(the_server_opens_no_file_and_no_other_network_socket),
        cmocka_unit_test(the_launcher_may_execute_but_not_change_the_host),
        cmocka_unit_test(log_and_off_let_a_forbidden_call_pass),
        cmocka_unit_test(all_threads_are_filtered),
        cmocka_unit_test(the_c_library_works),
        cmocka_unit_test(every_listed_name_is_a_system_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
