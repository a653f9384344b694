/* Preloaded, it moves one program's wall clock by the seconds in the file $WALL_CLOCK_STEP, at any time. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const volatile int64_t *step;

__attribute__((constructor)) static void map_step(void)
{
    int fd = open(getenv("WALL_CLOCK_STEP") ?: "", O_RDONLY);
    if (fd < 0)
        return;
    step = mmap(NULL, sizeof *step, PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int r = (int)syscall(SYS_clock_gettime, clock, time);
    if (r == 0 && step && clock == CLOCK_REALTIME)
        time->tv_sec += *step;
    return r;
}
