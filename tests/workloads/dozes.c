/* Sleeps for MILLISECONDS: 60, 30 and 10% of them in three functions. Prints each one's true microseconds. */
#include <time.h>

#include "compute.h"
#include "workload.h"

enum {
    ROUND_MILLISECONDS = 20
};

/* A clock that runs only off the CPU. Under emulation the system call alone takes a millisecond on it. */
static long long microseconds(void)
{
    struct timespec now, used;
    clock_gettime(CLOCK_MONOTONIC, &now);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (now.tv_sec - used.tv_sec) * 1000000LL + (now.tv_nsec - used.tv_nsec) / 1000;
}

/* Their frames have one size, so only the return address tells them apart. */
#define DEFINE_DOZE(name, percent)                                                                           \
    static OWN_FRAME long long name(void)                                                                    \
    {                                                                                                        \
        long long start = microseconds();                                                                    \
        nanosleep(&(struct timespec){ .tv_nsec = 10000L * ROUND_MILLISECONDS * (percent) }, NULL);           \
        return microseconds() - start;                                                                       \
    }

DEFINE_DOZE(doze_sixty, 60)
DEFINE_DOZE(doze_thirty, 30)
DEFINE_DOZE(doze_ten, 10)

int main(int argc, char **argv)
{
    (void)argc;
    long long sixty = 0, thirty = 0, ten = 0;
    for (long rounds = workload_amount(argv, "MILLISECONDS") / ROUND_MILLISECONDS; rounds > 0; rounds--) {
        sixty += doze_sixty();
        thirty += doze_thirty();
        ten += doze_ten();
    }
    printf("dozed %lld %lld %lld\n", sixty, thirty, ten);
    return workload_continue(argv + 2);
}
