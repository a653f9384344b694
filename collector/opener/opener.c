#include "opener/opener.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/protocol/packet.h"
#include "opener/answers.h"
#include "opener/identity.h"
#include "opener/member.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>

/* A stopped opener would keep the container's file systems in use for good. */
#define HEARTBEAT (2 * SECOND)
#define STOPPED_TIME_MAX (5 * SECOND)

static void set_alarm(uint64_t delay)
{
    setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = clock_timeval(delay) }, NULL);
}

static bool send_reply(int channel, const struct opener_reply *reply, int fd)
{
    return file_wait(channel, POLLOUT, NO_DEADLINE) == 0 &&
           packet_send(channel, reply, sizeof *reply, &fd, fd >= 0, 0) > 0;
}

static bool serve_one(struct opener_scope *scope)
{
    struct opener_request request = { 0 };
    if (file_wait(scope->channel, POLLIN, NO_DEADLINE) < 0)
        return false;
    ssize_t size = recv(scope->channel, &request, sizeof request, 0);
    if (size < (ssize_t)offsetof(struct opener_request, path))
        return false;
    request.path[sizeof request.path - 1] = '\0';

    set_alarm(OPENER_DEADLINE);
    if (scope->root_fd < 0)
        scope->root_fd = member_open_any(scope->cgroup_fd, "root");
    struct opener_reply reply = { 0 };
    AUTO_CLOSE int fd = answer_request(scope, &request, &reply);
    set_alarm(0);

    reply.failure = MIN(fd, 0);
    return send_reply(scope->channel, &reply, fd);
}

/* While the mount namespace is open, the volumes stay in their places. */
static void hold_mounts(const struct opener_scope *scope)
{
    static int mounts = -1;
    if (mounts < 0)
        mounts = member_open_any(scope->cgroup_fd, "ns/mnt");
}

static void *serve(void *userdata)
{
    struct opener_scope *scope = userdata;

    while (serve_one(scope))
        hold_mounts(scope);
    _exit(EXIT_SUCCESS);
}

/* Returns when a request has passed its deadline. */
static void run_watchdog(const sigset_t *alarm)
{
    const struct timespec beat = clock_timespec(HEARTBEAT);
    const struct itimerspec kill_after = { .it_value = clock_timespec(STOPPED_TIME_MAX) };
    struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
    timer_t timer;
    bool has_timer = timer_create(CLOCK_MONOTONIC, &event, &timer) == 0;
    do {
        if (has_timer)
            timer_settime(timer, 0, &kill_after, NULL);
    } while (sigtimedwait(alarm, NULL, &beat) < 0);
}

_Noreturn void opener_serve(struct opener_scope scope)
{
    prctl(PR_SET_NAME, "ociperf-opener");
    int r = identity_become(&scope);
    if (r < 0) {
        log_error("cannot become user %u, so the files of that user's container stay unread: %s", scope.owner,
                  strerror(-r));
        _exit(EXIT_FAILURE);
    }

    /* At once: a short job has ended by the time that its first file is asked for. */
    hold_mounts(&scope);

    struct error error;
    if (syscall_filter_enter(FILTER_OPENER, scope.filter, 0, &error) < 0) {
        log_error("%s", error.text);
        _exit(EXIT_FAILURE);
    }

    /*
     * Not even SIGKILL ends a thread whose request a FUSE server has taken, and the channel would stay open
     * with it. So one thread does the work, and this one hangs up at the deadline.
     */
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);

    pthread_t thread;
    r = pthread_create(&thread, NULL, serve, &scope);
    if (r != 0)
        log_error("cannot start an opener's thread: %s", strerror(r));
    else
        run_watchdog(&alarm);
    shutdown(scope.channel, SHUT_RDWR);
    _exit(EXIT_FAILURE);
}
