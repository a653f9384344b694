/* Maps and unmaps a page of its own file COUNT times, and prints the mean nanoseconds of that. */
#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>

#include "workload.h"

static long long nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv)
{
    (void)argc;
    long count = workload_amount(argv, "COUNT");
    int fd = open("/proc/self/exe", O_RDONLY);
    long long start = nanoseconds();
    for (long i = 0; i < count; i++) {
        void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
        if (page == MAP_FAILED || munmap(page, 1) < 0)
            err(1, "mmap");
    }
    printf("mapped %lld\n", (nanoseconds() - start) / (count ?: 1));
    return workload_continue(argv + 2);
}
