/* Watches the clock, on a deep stack, for MILLISECONDS. Prints each interruption's start and length in
 * nanoseconds. */
#include <time.h>

#include "workload.h"

enum {
    STACK_BYTES = 64 * 1024,
    SHORTEST_INTERRUPTION_NS = 1000,
    INTERRUPTIONS_MAX = 100000
};

static struct {
    long long start, length;
} gaps[INTERRUPTIONS_MAX];

static long long nanoseconds(void)
{
    struct timespec now;
    if (clock_gettime(CLOCK_MONOTONIC, &now) < 0)
        err(1, "clock_gettime");
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv)
{
    (void)argc;
    long milliseconds = workload_amount(argv, "MILLISECONDS");

    /* The kernel's copy of a stack stops at the first page that was never touched. */
    volatile char stack[STACK_BYTES];
    for (size_t i = 0; i < sizeof stack; i++)
        stack[i] = 1;

    size_t seen = 0;
    long long last = nanoseconds(), end = last + milliseconds * 1000000LL;
    while (last < end && seen < INTERRUPTIONS_MAX) {
        long long now = nanoseconds();
        if (now - last >= SHORTEST_INTERRUPTION_NS) {
            gaps[seen].start = last;
            gaps[seen++].length = now - last;
        }
        last = now;
    }
    for (size_t i = 0; i < seen; i++)
        printf("interrupted %lld %lld\n", gaps[i].start, gaps[i].length);
    return workload_continue(argv + 2);
}
