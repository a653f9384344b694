/*
 * Spends MILLISECONDS in one function. With 0 it prints "held", and does so until a byte comes or standard
 * input ends. Tests build it again with other names for the function.
 */
#include <poll.h>

#include "compute.h"
#include "workload.h"

#ifndef FUNCTION
#define FUNCTION burning
#endif

DEFINE_COMPUTE(FUNCTION)

int main(int argc, char **argv)
{
    (void)argc;
    long milliseconds = workload_amount(argv, "MILLISECONDS");
    if (milliseconds > 0) {
        FUNCTION(milliseconds * 1000);
        return workload_continue(argv + 2);
    }

    puts("held");
    fflush(stdout);
    /* Turns of one length could keep step with a sampling clock, and never be sampled. */
    for (long turn = 0; poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 2) == 0; turn++)
        FUNCTION(1000 + turn * 1237 % 4000);
    char byte;
    if (read(STDIN_FILENO, &byte, 1) < 0)
        err(1, "read");
    return workload_continue(argv + 2);
}
