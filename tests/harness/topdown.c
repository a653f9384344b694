/*
 * Preloaded, it stands in for the PMU of an Intel processor, by the rule of intel_pmu_hw_config in Linux: a
 * topdown event opens only in a group that `slots` leads. Both count page faults, so that their values are
 * known.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SLOTS 0x0400
#define TOPDOWN_RETIRING 0x8000
#define FDS_MAX 65536

static bool is_slots[FDS_MAX];

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved */
long syscall(long number, ...)
{
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long a[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number != SYS_perf_event_open)
        return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);

    struct perf_event_attr attr = *(const struct perf_event_attr *)a[0];
    int leader = (int)a[3];
    bool opens_slots = attr.type == PERF_TYPE_RAW && attr.config == SLOTS;
    if (attr.type == PERF_TYPE_RAW) {
        if (!opens_slots && (attr.config != TOPDOWN_RETIRING || leader < 0 || !is_slots[leader % FDS_MAX])) {
            errno = EINVAL;
            return -1;
        }
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_PAGE_FAULTS;
    }
    long fd = real(number, &attr, a[1], a[2], a[3], a[4]);
    if (fd >= 0)
        is_slots[fd % FDS_MAX] = opens_slots;
    return fd;
}
