#include "common/deadline.h"

#include <pthread.h>

bool deadline_call(void *(*work)(void *data), void *data, uint64_t deadline)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, data) != 0) {
        work(data);
        return true;
    }

    struct timespec until = clock_timespec(deadline);
    if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &until) == 0)
        return true;
    pthread_detach(thread);
    return false;
}
