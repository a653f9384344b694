/* The kernel's announcements of CPUs that come and go. */
#pragma once

#include <stdbool.h>

/* A socket that is readable when the kernel has announced any device, or a negative errno value. */
int uevents_open(void);

struct cpu_uevent {
    bool may_concern_cpus; /* also when announcements were dropped */
    int online_cpu;        /* the one that came online, or -1 */
};

/* Takes one announcement. Gives false if none waits. */
bool uevents_read(int fd, struct cpu_uevent *ret);
