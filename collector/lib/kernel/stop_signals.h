/* How a server without an event loop learns that it should stop. */
#pragma once

#include <signal.h>
#include <sys/signalfd.h>

/* Readable at SIGINT or SIGTERM, or -1 with errno. Also ignores SIGPIPE. Call it before a thread starts. */
static inline int stop_signals_open(void)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &stops, SFD_CLOEXEC);
}
