#include "lib/kernel/perf_event.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_event(const struct perf_event_attr *attr, int target, int cpu, int leader_fd,
                      unsigned long flags)
{
    /* The kernel writes to the size field when it does not like it. */
    struct perf_event_attr sized = *attr;
    sized.size = sizeof sized;
    long fd = syscall(SYS_perf_event_open, &sized, target, cpu, leader_fd, flags | PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

int perf_event_open_cgroup(const struct perf_event_attr *attr, int cgroup_fd, int cpu, int leader_fd)
{
    return open_event(attr, cgroup_fd, cpu, leader_fd, PERF_FLAG_PID_CGROUP);
}

int perf_event_open_self(const struct perf_event_attr *attr)
{
    return open_event(attr, 0, -1, -1, 0);
}

int perf_event_open_self_in_group(const struct perf_event_attr *attr, int leader_fd)
{
    return open_event(attr, 0, -1, leader_fd, 0);
}

int perf_event_open_cpu(const struct perf_event_attr *attr, int cpu, int leader_fd)
{
    return open_event(attr, -1, cpu, leader_fd, 0);
}

static bool is_understood(struct perf_event_attr attr)
{
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_DUMMY;
    attr.disabled = true;
    AUTO_CLOSE int fd = perf_event_open_self(&attr);
    return fd != -EINVAL;
}

struct perf_event_features perf_event_features(void)
{
    static struct perf_event_features features;
    static bool known;

    if (!known) {
        features.counts_losses = is_understood((struct perf_event_attr){ .read_format = PERF_FORMAT_LOST });
        known = true;
    }
    return features;
}

uint64_t perf_event_max_sample_rate(void)
{
    AUTO_BUFFER struct buffer text = { 0 };
    file_read_at(AT_FDCWD, "/proc/sys/kernel/perf_event_max_sample_rate", 32, &text);
    return strtoull(buffer_text(&text), NULL, 10) ?: UINT64_MAX;
}

int perf_event_explain(int code, struct error *error)
{
    switch (-code) {
    case EACCES:
    case EPERM:
        return FAIL(error, code,
                    "the collector may not open perf events: run it as root, or give it CAP_PERFMON "
                    "(CAP_SYS_ADMIN where kernel.perf_event_paranoid is above 2)");
    case ENOSYS:
        return FAIL(error, code, "this kernel has no perf events: it needs CONFIG_PERF_EVENTS");
    case EINVAL:
        return FAIL(error, code, "this kernel cannot count for a cgroup: it needs CONFIG_CGROUP_PERF");
    case ENOENT:
        return FAIL(error, code,
                    "the cgroup is not in the hierarchy that carries perf_event: see /proc/cgroups for which "
                    "that is");
    case EBADF:
        return FAIL(error, code, "the cgroup's descriptor cannot be used: open it with O_RDONLY, not O_PATH");
    case EMFILE:
    case ENFILE:
        return FAIL(error, code,
                    "the collector is out of descriptors: raise its limit (LimitNOFILE, ulimit -n)");
    default:
        return FAIL(error, code, "cannot open a perf event: %m");
    }
}

int perf_event_read_id(int fd, uint64_t *ret)
{
    return ioctl(fd, PERF_EVENT_IOC_ID, ret) < 0 ? -errno : 0;
}
