#include "lib/kernel/cpus.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/kernel/perf_event.h"

#include <stdio.h>
#include <sys/stat.h>

#define CPU_LIST_MAX (64 * KIB)

int cpus_online(struct perf_cpu_map **ret, struct error *error)
{
    /* Some versions of libperf number the online CPUs from 0 to their count, so it is given the kernel's
     * list. */
    static const char path[] = "/sys/devices/system/cpu/online";
    AUTO_BUFFER struct buffer list = { 0 };
    int r = file_read_at(AT_FDCWD, path, CPU_LIST_MAX, &list);
    if (r < 0)
        return FAIL(error, r, "cannot read %s: %m", path);

    struct perf_cpu_map *cpus = list.length > 1 ? perf_cpu_map__new(text_trim(list.data)) : NULL;
    if (!cpus)
        return FAIL(error, -EINVAL, "%s is not a list of CPUs", path);
    *ret = cpus;
    return 0;
}

static void close_sentinel(struct online_cpu *cpu)
{
    close_fd(&cpu->sentinel_fds[1]);
    close_fd(&cpu->sentinel_fds[0]);
}

static int open_sentinel(struct online_cpu *cpu)
{
    const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
                                          .config = PERF_COUNT_SW_DUMMY,
                                          .read_format = PERF_FORMAT_GROUP,
                                          .disabled = true };
    int *fds = cpu->sentinel_fds;
    fds[0] = perf_event_open_cpu(&attr, cpu->number, -1);
    int r = fds[1] = fds[0] < 0 ? fds[0] : perf_event_open_cpu(&attr, cpu->number, fds[0]);
    if (r < 0)
        close_sentinel(cpu);
    return MIN(r, 0);
}

/* The kernel makes this folder anew, with another inode number, each time the CPU comes online. */
static uint64_t read_epoch(int cpu)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology", cpu);
    return stat(path, &status) < 0 ? 0 : status.st_ino;
}

static bool has_stayed_online(const struct online_cpu *cpu)
{
    uint64_t reading[1 + SENTINEL_DESCRIPTORS];
    return cpu->sentinel_fds[0] < 0 || read(cpu->sentinel_fds[0], reading, sizeof reading) == sizeof reading;
}

static int compare_number(const void *number, const void *cpu)
{
    return *(const int *)number - ((const struct online_cpu *)cpu)->number;
}

static struct online_cpu *find(const struct online_cpus *online, int number)
{
    return online->count ? bsearch(&number, online->cpus, online->count, sizeof *online->cpus, compare_number)
                         : NULL;
}

const struct online_cpu *online_cpus_find(const struct online_cpus *online, int number)
{
    return find(online, number);
}

static uint64_t moment_after(uint64_t earlier)
{
    uint64_t now = clock_monotonic();
    return MAX(now, earlier + 1);
}

void online_cpus_note_missed(struct online_cpus *online)
{
    online->missed = online->changed = moment_after(online->changed);
}

int online_cpus_update(struct online_cpus *online, struct error *error)
{
    AUTO(perf_cpu_map) *listed = NULL;
    int r = cpus_online(&listed, error);
    if (r < 0)
        return r;

    struct online_cpus next = { NEW_ARRAY(struct online_cpu, cpus_count(listed)), 0, online->changed,
                                online->missed };
    for (size_t i = 0; i < cpus_count(listed); i++) {
        struct online_cpu cpu = { .number = cpus_at(listed, i), .sentinel_fds = { -1, -1 } };
        struct online_cpu *known = find(online, cpu.number);
        if (known && has_stayed_online(known)) {
            cpu = *known;
            known->sentinel_fds[0] = known->sentinel_fds[1] = -1;
        } else {
            if (known)
                close_sentinel(known);
            cpu.epoch = read_epoch(cpu.number);
        }
        /* It is listed a moment before it takes events, and a moment after. Other failures are tried again.
         */
        if (cpu.sentinel_fds[0] < 0 && open_sentinel(&cpu) == -ENODEV)
            continue;
        if (cpu.since == 0)
            cpu.since = next.changed = moment_after(next.changed);
        next.cpus[next.count++] = cpu;
    }
    if (next.count != online->count)
        next.changed = moment_after(next.changed);
    online_cpus_release(online);
    *online = next;
    return 0;
}

void online_cpus_release(struct online_cpus *online)
{
    while (online->count > 0)
        close_sentinel(&online->cpus[--online->count]);
    free(MOVE(online->cpus));
}
