#include "lib/loop/async_close.h"

#include "lib/base/memory.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define ALARM_MICROSECONDS 1000

static void on_alarm(UNUSED int signal)
{
}

static void set_alarm(suseconds_t microseconds)
{
    int saved = errno;
    struct timeval period = { .tv_usec = microseconds };
    setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
    errno = saved;
}

void close_alarm_start(void)
{
    static bool prepared;
    if (!prepared) {
        sigset_t alarm;
        sigemptyset(&alarm);
        sigaddset(&alarm, SIGALRM);
        sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm, .sa_flags = SA_RESTART }, NULL);
        pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
        prepared = true;
    }
    set_alarm(ALARM_MICROSECONDS);
}

void close_alarm_stop(void)
{
    set_alarm(0);
}

/* The list ends with -1. */
static void *close_all(void *list)
{
    for (int *fd = list; *fd >= 0; fd++)
        close(*fd);
    free(list);
    return NULL;
}

int async_close(const int *fds, size_t count, pthread_t *ret_thread)
{
    int *list = NEW_ARRAY(int, count + 1);
    memcpy(list, fds, count * sizeof *fds);
    list[count] = -1;

    pthread_t thread;
    int r = -pthread_create(&thread, NULL, close_all, list);
    if (r < 0)
        free(list);
    else if (ret_thread)
        *ret_thread = thread;
    else
        pthread_detach(thread);
    return r;
}
