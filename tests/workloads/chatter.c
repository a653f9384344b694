/* Starts two processes that pass a byte back and forth on that CPU for as long as the container lasts. */
#include <sched.h>

#include "workload.h"

static _Noreturn void pass(long cpu, int in, int out)
{
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)cpu, &here);
    sched_setaffinity(0, sizeof here, &here);
    for (char byte; read(in, &byte, 1) == 1 && write(out, &byte, 1) == 1;)
        continue;
    _exit(1);
}

int main(int argc, char **argv)
{
    (void)argc;
    long cpu = workload_amount(argv, "CPU");
    int there[2], back[2];
    if (pipe(there) < 0 || pipe(back) < 0 || write(back[1], "", 1) != 1)
        err(1, "pipe");
    if (fork() == 0)
        pass(cpu, there[0], back[1]);
    if (fork() == 0)
        pass(cpu, back[0], there[1]);
    return workload_continue(argv + 2);
}
