#include "cli/doctor/checks.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/kernel/cgroup.h"
#include "lib/kernel/cgroup_mount.h"
#include "lib/kernel/version.h"

#include <glob.h>

#define PARANOID_FILE "/proc/sys/kernel/perf_event_paranoid"
#define PARANOID_FOR_PERFMON 2

void check_kernel(struct checkup *checkup)
{
    struct utsname system = { 0 };
    AUTO_BUFFER struct buffer controllers = { 0 };

    uname(&system);
    file_read_at(AT_FDCWD, "/proc/cgroups", 64 * KIB, &controllers);
    /* NAME HIERARCHY CGROUPS ENABLED. Kernels without cgroup v1 may list nothing. */
    const char *line = strstr(buffer_text(&controllers), "\nperf_event\t");
    bool lists_some = strstr(buffer_text(&controllers), "\ncpu");

    if (kernel_version(&system) < LINUX(5, 7, 0))
        checkup_add(checkup, VERDICT_FAILED, "boot Linux 5.7 or later", "Linux %s is too old",
                    system.release);
    else if (access(PARANOID_FILE, F_OK) < 0 && errno == ENOENT && access("/proc/sys/kernel", F_OK) == 0)
        checkup_add(checkup, VERDICT_FAILED, "boot a kernel with CONFIG_PERF_EVENTS and CONFIG_CGROUP_PERF",
                    "Linux %s has no perf events", system.release);
    else if (!line && lists_some)
        checkup_add(checkup, VERDICT_FAILED, "boot a kernel with CONFIG_CGROUP_PERF",
                    "Linux %s has no perf_event controller", system.release);
    else if (line && strchrnul(line + 1, '\n')[-1] == '0')
        checkup_add(checkup, VERDICT_FAILED,
                    "take perf_event out of cgroup_disable= on the kernel's command line",
                    "the perf_event controller is turned off");
    else
        checkup_add(checkup, VERDICT_OK, NULL, "Linux %s%s", system.release,
                    line ? ", with the perf_event controller" : "");
}

void check_cgroups(struct checkup *checkup)
{
    struct error error;
    AUTO_CLOSE int fd = cgroup_open_path("/", &error);

    if (fd == -EACCES)
        checkup_add(checkup, VERDICT_SKIPPED, "run this as root", "%s", error.text);
    else if (fd < 0)
        checkup_add(checkup, VERDICT_FAILED,
                    "mount -t cgroup2 none /sys/fs/cgroup; on cgroup v1, mount -t cgroup -o perf_event none "
                    "/sys/fs/cgroup/perf_event",
                    "%s", error.text);
    else
        checkup_add(checkup, VERDICT_OK, NULL, "perf_event is on cgroup v%d", cgroup_version(fd));
}

void check_paranoid(struct checkup *checkup)
{
    AUTO_BUFFER struct buffer text = { 0 };
    int r = file_read_at(AT_FDCWD, PARANOID_FILE, 32, &text);
    long level = strtol(buffer_text(&text), NULL, 10);
    const char *refusal = json_string(checkup->status, "perf_error");

    if (refusal)
        checkup_add(checkup, VERDICT_FAILED,
                    "restart the collector, with CAP_SYS_ADMIN or after sysctl kernel.perf_event_paranoid=2",
                    "the collector can no longer open events: %s", refusal);
    else if (r < 0)
        checkup_add(checkup, VERDICT_SKIPPED, NULL, "cannot read " PARANOID_FILE ": %s", strerror(-r));
    else if (level > PARANOID_FOR_PERFMON)
        checkup_add(
            checkup, VERDICT_NOTE, NULL,
            "perf_event_paranoid is %ld, so the collector needs CAP_SYS_ADMIN; at 2, CAP_PERFMON is enough",
            level);
    else
        checkup_add(checkup, VERDICT_OK, NULL, "perf_event_paranoid is %ld", level);
}

/* A processor's PMU is named cpu, or lists the CPUs that it covers. */
static bool sysfs_has_pmu(void)
{
    glob_t found;
    bool has_pmu = glob("/sys/bus/event_source/devices/{cpu,*/cpus}", GLOB_BRACE, NULL, &found) == 0;
    globfree(&found);
    return has_pmu;
}

void check_pmu(struct checkup *checkup)
{
    if (checkup->status ? json_boolean(checkup->status, "has_pmu") : sysfs_has_pmu())
        checkup_add(checkup, VERDICT_OK, NULL, "there are hardware counters");
    else
        checkup_add(checkup, VERDICT_NOTE, NULL,
                    "no hardware counters, as in most virtual machines: no cycles, instructions or misses");
}
