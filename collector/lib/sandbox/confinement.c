#include "lib/sandbox/confinement.h"

#include "lib/protocol/worker_protocol.h"
#include "lib/sandbox/privileges.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>

/* An id that Debian and systemd give to no one. As `nobody`, others could stop it or lower its limits. */
#define WORKER_ID 65529

/* Our own tables have limits, but five bytes of call-frame information make libdw fill 2 GiB. */
#define MEMORY_BASE (1536 * MIB)
#define MEMORY_OF_A_SESSION (64 * MIB)

static const struct channel *last_words_channel;
static volatile uint64_t blamed;
static volatile sig_atomic_t progressed;

void confinement_blame(uint64_t session)
{
    blamed = session;
    progressed = true;
}

void confinement_rest(void)
{
    confinement_blame(0);
}

static void set_memory_limit(UNUSED uint64_t bytes)
{
#ifndef SYSCALLS_FOR_SANITIZER /* whose shadow memory would count */
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) < 0)
        return;
    limit.rlim_cur = MIN(limit.rlim_max, bytes);
    setrlimit(RLIMIT_DATA, &limit);
#endif
}

void confinement_limit_memory(size_t sessions)
{
    set_memory_limit(MEMORY_BASE + sessions * MEMORY_OF_A_SESSION);
}

void confinement_allow_memory(uint64_t bytes)
{
    static uint64_t allowed;
    set_memory_limit(allowed += bytes);
}

static void on_fault(int signal_number)
{
    if (signal_number == SIGPROF && progressed) {
        progressed = false;
        return;
    }
    struct message message = { .type = WORKER_FAULT, .session = blamed };
    if (last_words_channel && !last_words_channel->is_blocked)
        send(last_words_channel->fd, &message, sizeof message, MSG_DONTWAIT | MSG_NOSIGNAL);
    _exit(128 + signal_number);
}

static void catch_faults(time_t watch_seconds)
{
    static const int signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF };
    static char spare_stack[64 * KIB];

    sigaltstack(&(stack_t){ .ss_sp = spare_stack, .ss_size = sizeof spare_stack }, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        sigaction(signals[i],
                  &(struct sigaction){ .sa_handler = on_fault, .sa_flags = SA_ONSTACK | SA_RESTART }, NULL);
    setitimer(ITIMER_PROF,
              &(struct itimerval){ .it_interval.tv_sec = watch_seconds, .it_value.tv_sec = watch_seconds },
              NULL);
}

static int drop_privileges(void)
{
    int r = privileges_held() & CAPABILITY(SETUID) ? privileges_become_unused_id(WORKER_ID) : 0;
    if (r == 0 && prctl(PR_SET_DUMPABLE, 0) < 0)
        r = -errno;
    return r ?: privileges_keep(0);
}

int confinement_enter(const struct channel *channel, time_t watch_seconds, enum filter_mode filter,
                      struct error *error)
{
    int r = drop_privileges();
    if (r < 0)
        return FAIL(error, r, "cannot give up its privileges: %m");
    last_words_channel = channel;
    catch_faults(watch_seconds);
    return syscall_filter_enter(FILTER_WORKER, filter, 0, error);
}
