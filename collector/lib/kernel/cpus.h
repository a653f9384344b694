/* Sets of CPUs, as libperf's maps. Their numbers may have gaps. */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <perf/cpumap.h>
#include <stdint.h>

DEFINE_AUTO(perf_cpu_map, perf_cpu_map__put)

int cpus_online(struct perf_cpu_map **ret, struct error *error);

static inline size_t cpus_count(const struct perf_cpu_map *cpus)
{
    return (size_t)perf_cpu_map__nr(cpus);
}

static inline int cpus_at(const struct perf_cpu_map *cpus, size_t index)
{
    return perf_cpu_map__cpu(cpus, (int)index).cpu;
}

/*
 * A CPU that goes offline stops its perf events for good, even if it is back before anyone looks. It also
 * dissolves their groups, so a disabled group of two on each CPU tells whether that has happened.
 */
#define SENTINEL_DESCRIPTORS 2

struct online_cpu {
    int number;
    uint64_t since; /* events that were opened on it before this moment may be dead */
    uint64_t epoch; /* differs each time it comes online, and is the same for every process; 0 if unknown */
    int sentinel_fds[SENTINEL_DESCRIPTORS];
};

/* The CPUs that take perf events, by rising number. A zeroed struct is empty. */
struct online_cpus {
    struct online_cpu *cpus;
    size_t count;
    uint64_t changed; /* on the monotonic clock, and different after each change */
    uint64_t missed;  /* the last of those changes in which a CPU came and went between two updates */
};

/* On failure it stays as it was. */
int online_cpus_update(struct online_cpus *online, struct error *error);
void online_cpus_release(struct online_cpus *online);

void online_cpus_note_missed(struct online_cpus *online);

/* NULL if it is offline. */
const struct online_cpu *online_cpus_find(const struct online_cpus *online, int number);
