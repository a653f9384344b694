/*
 * Closing descriptors without holding up the loop. A close can wait for an RCU period, for a FUSE server to
 * answer a flush, or for a socket to linger.
 */
#pragma once

#include <pthread.h>
#include <stddef.h>

/* Closes them on a new thread, which is detached if `ret_thread` is NULL. On failure they stay open. */
int async_close(const int *fds, size_t count, pthread_t *ret_thread);

/* Around a call in which the kernel drops descriptors that were never received: a signal ends its waits. */
void close_alarm_start(void);
void close_alarm_stop(void);
