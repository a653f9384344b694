/* Wakes every MILLISECONDS for a little work, for ever. */
#include <time.h>

#include "compute.h"
#include "workload.h"

enum {
    WORK_MICROSECONDS = 100
};

DEFINE_COMPUTE(between_naps)

int main(int argc, char **argv)
{
    (void)argc;
    long milliseconds = workload_amount(argv, "MILLISECONDS");
    while (nanosleep(&(struct timespec){ milliseconds / 1000, milliseconds % 1000 * 1000000 }, NULL) == 0)
        between_naps(WORK_MICROSECONDS);
    err(1, "nanosleep");
}
