#include "fail_open.h"

#include "lib/base/clock.h"
#include "lib/base/macros.h"
#include "messages.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <syslog.h>
#include <unistd.h>

/* How long the last message may take. */
#define LAST_MESSAGE_TIME (20 * MILLISECOND)

static const int ending_signals[] = { SIGALRM, SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP,
                                      SIGSYS,  SIGXCPU, SIGTERM, SIGINT, SIGHUP, SIGQUIT };

static void give_up(int number)
{
    static volatile sig_atomic_t entered;

    if (!entered) {
        entered = 1;
        if (number == SIGALRM)
            messages_write(LOG_ERR, "gave up at the deadline, and the container may not be counted: "
                                    "if this host is often so slow, raise --timeout");
        else
            messages_write(LOG_ERR, "crashed or was ended by a signal, and the container may not be counted");
    }
    _exit(0);
}

/* Otherwise the collector's socket could become descriptor 2, and receive our messages. */
static void fill_closed_streams(void)
{
    struct pollfd streams[] = { { .fd = STDIN_FILENO }, { .fd = STDOUT_FILENO }, { .fd = STDERR_FILENO } };

    poll(streams, ARRAY_SIZE(streams), 0);
    for (size_t i = 0; i < ARRAY_SIZE(streams); i++)
        if ((streams[i].revents & POLLNVAL) && open("/dev/null", O_RDWR) < 0)
            return;
}

#ifdef __SANITIZE_ADDRESS__
/* The search for leaks follows, and takes longer than a hook that waited until its deadline has left. */
__attribute__((destructor)) static void stop_timer(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}
#endif

void fail_open_arm(uint64_t timeout)
{
    static char handler_stack[64 * KIB]; /* the crash may be an overflow of the other */
    sigaltstack(&(stack_t){ .ss_sp = handler_stack, .ss_size = sizeof handler_stack }, NULL);

    const struct sigaction action = { .sa_handler = give_up, .sa_flags = SA_ONSTACK | SA_NODEFER };
    for (size_t i = 0; i < ARRAY_SIZE(ending_signals); i++)
        sigaction(ending_signals[i], &action, NULL);

    /* crun starts its hooks with every signal blocked. The others, such as SIGPIPE, are best left so. */
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < ARRAY_SIZE(ending_signals); i++)
        sigdelset(&blocked, ending_signals[i]);
    sigprocmask(SIG_SETMASK, &blocked, NULL);

    struct itimerval timer = { .it_value = clock_timeval(timeout),
                               .it_interval = clock_timeval(LAST_MESSAGE_TIME) };
    setitimer(ITIMER_REAL, &timer, NULL);

    fill_closed_streams();
}
