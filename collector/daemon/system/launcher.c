#include "daemon/system/launcher.h"

#include "daemon/system/adopters.h"
#include "daemon/system/downloader.h"
#include "daemon/system/inherited.h"
#include "daemon/system/journal.h"
#include "daemon/system/lockdown.h"
#include "daemon/system/user_adoption.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/protocol/packet.h"
#include "lib/protocol/worker_protocol.h"
#include "opener/opener.h"

#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define REQUEST_DESCRIPTORS_MAX 3

enum launch_type {
    LAUNCH_ADOPT,
    LAUNCH_WORKER,     /* with its channel */
    LAUNCH_OPENER,     /* with its channel, the cgroup and perhaps the root folder */
    LAUNCH_SYMBOLIZER, /* with its channel */
    LAUNCH_INSPECTOR,  /* as an opener, of which it gets its own */
    CONTINUE_WORKER,
    KILL_WORKER
};

struct launch_request {
    enum launch_type type;
    uid_t owner;
};

struct launcher {
    int channel;
    pid_t pid;
};

static pid_t fork_dependent(void)
{
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(EXIT_FAILURE);
    return pid;
}

static pid_t start_child(const char *name)
{
    pid_t pid = fork_dependent();
    if (pid < 0)
        log_error("cannot start %s: %m", name);
    if (pid == 0)
        signal(SIGCHLD, SIG_DFL);
    return pid;
}

static _Noreturn void execute(const char *const *argv, int lockdown_result)
{
    if (lockdown_result < 0) {
        log_error("cannot give up privileges, so %s does not run: %s", argv[0], strerror(-lockdown_result));
        _exit(EXIT_FAILURE);
    }
    const char *path = file_sibling_program(argv[0]) ?: argv[0];
    execv(path, (char *const *)argv);
    log_error("cannot run %s, which belongs beside ociperfd: %m", path);
    _exit(EXIT_FAILURE);
}

static void place_descriptor(int fd, int number)
{
    if (fd == number)
        fcntl(fd, F_SETFD, 0);
    else if (fd < 0 || dup2(fd, number) < 0)
        close(number);
}

static void start_adopter(const struct settings *settings, uid_t uid, int input)
{
    const char *argv[5 + 2 * RUNTIME_ROOTS_MAX + 1] = { "ociperf-hook", "adopt", "--follow", "--socket",
                                                        settings->socket };
    for (size_t i = 0; i < settings->runtime_roots.count; i++) {
        argv[5 + 2 * i] = "--runtime-root";
        argv[6 + 2 * i] = settings->runtime_roots.paths[i];
    }
    if (start_child(argv[0]) != 0)
        return;
    place_descriptor(input, STDIN_FILENO);
    if (uid != 0)
        user_adoption_run(settings, uid);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execute(argv, lockdown_before_adoption(0));
}

/*
 * Gives a pidfd. Like the openers it keeps the signals that stop the collector blocked: a signal to the whole
 * group must not end it before its last profiles are done.
 */
static int start_worker(int channel, int kallsyms, enum filter_mode filter)
{
    const char *const argv[] = { "ociperf-worker", "--serve", filter_mode_names[filter], NULL };
    pid_t pid = start_child(argv[0]);
    if (pid != 0)
        return pid < 0 ? -1 : pidfd_open(pid, 0);

    /* The kernel decides whether to show addresses when the file is opened. */
    place_descriptor(channel, WORKER_CHANNEL_FD);
    place_descriptor(kallsyms >= 0 ? kallsyms : open("/proc/kallsyms", O_RDONLY | O_CLOEXEC),
                     WORKER_KALLSYMS_FD);
    place_descriptor(open("/sys/module", O_RDONLY | O_DIRECTORY | O_CLOEXEC), WORKER_MODULES_FD);
    execute(argv, lockdown_before_worker());
}

/* A symbolizer or an inspector. `assistant` is the channel to its downloader or opener, or -1. */
static void start_in_role(const char *role, int channel, int assistant, enum filter_mode filter)
{
    const char *const argv[] = { "ociperf-worker", role, filter_mode_names[filter], NULL };
    if (start_child(argv[0]) != 0)
        return;
    assistant = fcntl(assistant, F_DUPFD_CLOEXEC, WORKER_ASSISTANT_FD);
    place_descriptor(channel, WORKER_CHANNEL_FD);
    place_descriptor(assistant, WORKER_ASSISTANT_FD);
    execute(argv, lockdown_before_worker());
}

/* Takes the inspector's channel, and leaves the one for its opener in its place. */
static void start_inspector(int *channel, enum filter_mode filter)
{
    int ends[2] = { -1, -1 };
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
        start_in_role("--inspect", *channel, ends[0], filter);
    close_fd(&ends[0]);
    close_fd(channel);
    *channel = ends[1];
}

static void kill_worker(int *pidfd)
{
    if (*pidfd >= 0)
        pidfd_send_signal(*pidfd, SIGKILL, NULL, 0);
    close_fd(pidfd);
}

static _Noreturn void serve(int channel, int kallsyms, const struct settings *settings)
{
    prctl(PR_SET_NAME, "ociperf-launch");
    signal(SIGCHLD, SIG_IGN);
    struct error error;
    if (lockdown_launcher(settings, &error) < 0) {
        log_error("%s", error.text);
        _exit(EXIT_FAILURE);
    }

    struct adopters *adopters = adopters_new(settings, start_adopter);
    for (int worker = -1;;) {
        adopters_tend_until_readable(adopters, channel);
        struct launch_request request;
        int fds[REQUEST_DESCRIPTORS_MAX] = { -1, -1, -1 };
        if (packet_receive(channel, &request, sizeof request, fds, &(size_t){ ARRAY_SIZE(fds) }, 0) !=
            sizeof request)
            _exit(EXIT_SUCCESS);

        if (request.type == LAUNCH_ADOPT)
            adopters_wake(adopters);
        if (request.type == CONTINUE_WORKER && worker >= 0)
            pidfd_send_signal(worker, SIGCONT, NULL, 0);
        if (request.type == KILL_WORKER || request.type == LAUNCH_WORKER)
            kill_worker(&worker);
        if (request.type == LAUNCH_WORKER)
            worker = start_worker(fds[0], kallsyms, settings->syscall_filter);
        bool downloads = request.type == LAUNCH_SYMBOLIZER && settings->debuginfod_urls &&
                         socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, &fds[1]) == 0;
        if (request.type == LAUNCH_SYMBOLIZER) {
            start_in_role("--symbolize", fds[0], fds[1], settings->syscall_filter);
            close_fd(&fds[0]);
            close_fd(&fds[1]);
        }
        bool inspects = request.type == LAUNCH_INSPECTOR;
        if (inspects)
            start_inspector(&fds[0], settings->syscall_filter);
        if ((request.type == LAUNCH_OPENER || inspects || downloads) &&
            start_child(downloads ? "a downloader" : "an opener") == 0) {
            adopters_free(adopters);
            close_fd(&channel);
            close_fd(&worker);
            close_fd(&kallsyms);
            if (downloads)
                downloader_serve(fds[2], settings->debuginfod_urls);
            opener_serve((struct opener_scope){ fds[0], fds[1], fds[2], request.owner,
                                                settings->syscall_filter, inspects });
        }
        for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
            close_fd(&fds[i]);
    }
}

int launcher_start(const struct settings *settings, struct launcher **ret, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return FAIL(error, -errno, "cannot start the launcher: %m");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    AUTO_CLOSE int kallsyms = inherited_take_kallsyms();

    pid_t pid = fork_dependent();
    if (pid < 0)
        return FAIL(error, -errno, "cannot start the launcher: %m");
    if (pid == 0) {
        close_fd(&ours);
        inherited_renounce();
        journal_leave();
        serve(theirs, kallsyms, settings);
    }

    *ret = NEW(struct launcher);
    **ret = (struct launcher){ .channel = MOVE_FD(ours), .pid = pid };
    return 0;
}

void launcher_free(struct launcher *launcher)
{
    close_fd(&launcher->channel);
    if (kill(launcher->pid, SIGKILL) == 0)
        waitpid(launcher->pid, NULL, 0);
    free(launcher);
}

pid_t launcher_pid(const struct launcher *launcher)
{
    return launcher->pid;
}

int launcher_check(const struct launcher *launcher, struct error *error)
{
    siginfo_t child = { 0 };
    int r = waitid(P_PID, (id_t)launcher->pid, &child, WEXITED | WSTOPPED | WNOHANG | WNOWAIT);
    if (r < 0 || (child.si_pid != 0 && child.si_code != CLD_STOPPED))
        return FAIL(error, -ECHILD, "the launcher has ended, and with it all profiling and adoption");
    if (child.si_pid != 0 && kill(launcher->pid, SIGCONT) == 0)
        log_warning("the launcher was stopped, and goes on");
    return 0;
}

static int ask(struct launcher *launcher, struct launch_request request, const int *fds, size_t count,
               struct error *error)
{
    ssize_t r = packet_send(launcher->channel, &request, sizeof request, fds, count, MSG_DONTWAIT);
    return r < 0 ? FAIL(error, (int)r, "cannot reach the launcher: %m") : 0;
}

int launcher_adopt(struct launcher *launcher, struct error *error)
{
    return ask(launcher, (struct launch_request){ .type = LAUNCH_ADOPT }, NULL, 0, error);
}

/* The first of `fds` is set to the helper's end of the channel. */
static int start_helper(struct launcher *launcher, struct launch_request request, int socket_type, int *fds,
                        size_t count, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, socket_type | SOCK_CLOEXEC, 0, ends) < 0)
        return FAIL(error, -errno, "cannot make a channel: %m");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    fds[0] = theirs;
    return ask(launcher, request, fds, count, error) ?: MOVE_FD(ours);
}

int launcher_start_worker(struct launcher *launcher, struct error *error)
{
    return start_helper(launcher, (struct launch_request){ .type = LAUNCH_WORKER }, SOCK_STREAM,
                        (int[]){ -1 }, 1, error);
}

int launcher_start_symbolizer(struct launcher *launcher, struct error *error)
{
    return start_helper(launcher, (struct launch_request){ .type = LAUNCH_SYMBOLIZER }, SOCK_SEQPACKET,
                        (int[]){ -1 }, 1, error);
}

int launcher_start_opener(struct launcher *launcher, int cgroup_fd, int root_fd, uid_t owner,
                          struct error *error)
{
    return start_helper(launcher, (struct launch_request){ LAUNCH_OPENER, owner }, SOCK_SEQPACKET,
                        (int[]){ -1, cgroup_fd, root_fd }, root_fd < 0 ? 2 : 3, error);
}

int launcher_start_inspector(struct launcher *launcher, int cgroup_fd, int root_fd, uid_t owner,
                             struct error *error)
{
    return start_helper(launcher, (struct launch_request){ LAUNCH_INSPECTOR, owner }, SOCK_STREAM,
                        (int[]){ -1, cgroup_fd, root_fd }, root_fd < 0 ? 2 : 3, error);
}

void launcher_continue_worker(struct launcher *launcher)
{
    struct error error;
    ask(launcher, (struct launch_request){ .type = CONTINUE_WORKER }, NULL, 0, &error);
}

void launcher_kill_worker(struct launcher *launcher)
{
    struct error error;
    ask(launcher, (struct launch_request){ .type = KILL_WORKER }, NULL, 0, &error);
}
