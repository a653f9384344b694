#include "lib/kernel/descriptors.h"

#include "lib/base/cleanup.h"

#include <fcntl.h>
#include <sys/resource.h>

enum {
    LIMIT_MAX = 1 << 24,
    TABLE_SIZE_AT_START = 32768 /* 256 KiB of the kernel's memory */
};

size_t descriptors_raise_limit(void)
{
    struct rlimit limit = { 0 };
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = { .rlim_cur = MIN(limit.rlim_max, LIMIT_MAX), .rlim_max = limit.rlim_max };
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;

    /* With two threads, each doubling of the table waits for an RCU period, and so would a container's start.
     */
    AUTO_CLOSE int any = open("/", O_PATH | O_CLOEXEC);
    int highest = fcntl(any, F_DUPFD_CLOEXEC, (int)MIN(limit.rlim_cur, TABLE_SIZE_AT_START) - 1);
    close_fd(&highest);
    return limit.rlim_cur;
}

struct descriptor_budget budget_of_process(void)
{
    enum {
        RESERVE_LEAST = 40,
        RESERVE_MOST = 2048,
        RESERVE_FIXED = 24 /* the rest of the reserve is for connections, at two descriptors each */
    };
    size_t limit = descriptors_raise_limit();
    size_t reserve = MIN(MAX(limit / 8, RESERVE_LEAST), RESERVE_MOST);
    return (struct descriptor_budget){ .limit = limit - MIN(limit, reserve),
                                       .connections = (reserve - RESERVE_FIXED) / 2 };
}
