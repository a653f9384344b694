#include "events/generic_events.h"

#include "lib/base/memory.h"

#include <linux/perf_event.h>
#include <string.h>

static const struct plain_event {
    const char *name;
    const char *alias;
    uint32_t type;
    uint64_t config;
} plain_events[] = {
    { "cpu-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
    { "task-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
    { "page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
    { "minor-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
    { "major-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
    { "context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
    { "cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
    { "alignment-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS },
    { "emulation-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS },
    { "cgroup-switches", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES },
    { "cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
    { "instructions", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
    { "cache-references", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
    { "cache-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
    { "branches", "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
    { "branch-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
    { "bus-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES },
    { "stalled-cycles-frontend", "idle-cycles-frontend", PERF_TYPE_HARDWARE,
      PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
    { "stalled-cycles-backend", "idle-cycles-backend", PERF_TYPE_HARDWARE,
      PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
    { "ref-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
};

#define LOADS (1 << PERF_COUNT_HW_CACHE_OP_READ)
#define STORES (1 << PERF_COUNT_HW_CACHE_OP_WRITE)
#define PREFETCHES (1 << PERF_COUNT_HW_CACHE_OP_PREFETCH)

static const struct {
    const char *name;
    unsigned operations;
} caches[] = {
    [PERF_COUNT_HW_CACHE_L1D] = { "L1-dcache", LOADS | STORES | PREFETCHES },
    [PERF_COUNT_HW_CACHE_L1I] = { "L1-icache", LOADS | PREFETCHES },
    [PERF_COUNT_HW_CACHE_LL] = { "LLC", LOADS | STORES | PREFETCHES },
    [PERF_COUNT_HW_CACHE_DTLB] = { "dTLB", LOADS | STORES | PREFETCHES },
    [PERF_COUNT_HW_CACHE_ITLB] = { "iTLB", LOADS },
    [PERF_COUNT_HW_CACHE_BPU] = { "branch", LOADS },
    [PERF_COUNT_HW_CACHE_NODE] = { "node", LOADS | STORES | PREFETCHES },
};

/* By the kernel's numbers: the operation, then access or miss. */
static const char *const outcomes[3][2] = {
    { "loads", "load-misses" },
    { "stores", "store-misses" },
    { "prefetches", "prefetch-misses" },
};

bool generic_event_next(size_t *cursor, struct generic_event *ret)
{
    if (*cursor < ARRAY_SIZE(plain_events)) {
        const struct plain_event *plain = &plain_events[(*cursor)++];
        *ret = (struct generic_event){ .alias = plain->alias, .type = plain->type, .config = plain->config };
        stpcpy(ret->name, plain->name);
        return true;
    }
    for (size_t at; (at = *cursor - ARRAY_SIZE(plain_events)) < ARRAY_SIZE(caches) * 6;) {
        size_t cache = at / 6;
        size_t operation = at % 6 / 2;
        size_t result = at % 2;
        ++*cursor;
        if (!(caches[cache].operations >> operation & 1))
            continue;
        *ret = (struct generic_event){ .type = PERF_TYPE_HW_CACHE,
                                       .config = cache | operation << 8 | result << 16 };
        stpcpy(stpcpy(stpcpy(ret->name, caches[cache].name), "-"), outcomes[operation][result]);
        return true;
    }
    return false;
}

bool generic_event_find(const char *name, struct generic_event *ret)
{
    for (size_t cursor = 0; generic_event_next(&cursor, ret);)
        if (strcasecmp(name, ret->name) == 0 || (ret->alias && strcasecmp(name, ret->alias) == 0))
            return true;
    return false;
}
