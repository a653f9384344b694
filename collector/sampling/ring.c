#include "sampling/ring.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "lib/kernel/perf_event.h"
#include "sampling/decode.h"

#include <fcntl.h>
#include <perf/core.h>
#include <perf/cpumap.h>
#include <perf/evlist.h>
#include <perf/evsel.h>
#include <perf/mmap.h>
#include <perf/threadmap.h>
#include <sys/ioctl.h>
#include <time.h>

/* The writer thread may open or close a file at the same moment. */
#define DESCRIPTOR_RACE_TRIES 8

/* Every queue on a record's way grows to a batch's size. */
#define BATCH_BYTES_MAX (256 * KIB)

struct ring {
    struct perf_evlist *list;
    struct perf_mmap *map;
    size_t size;
    int fd;
};

void ring_prepare_attr(struct perf_event_attr *attr)
{
    attr->size = sizeof *attr;
    attr->sample_type |= SAMPLE_TYPE;
    attr->sample_id_all = true;
    attr->use_clockid = true;
    attr->clockid = CLOCK_MONOTONIC;
}

void ring_free(struct ring *ring)
{
    perf_evlist__delete(ring->list);
    free(ring);
}

DEFINE_AUTO(ring, ring_free)

static int print_nothing(UNUSED enum libperf_print_level level, UNUSED const char *format,
                         UNUSED va_list arguments)
{
    return 0;
}

/* Some releases of libperf never let go of an event's maps, so each is made once and kept. */
static void set_maps(struct perf_evlist *list, int cpu)
{
    static struct table cpu_maps;
    static struct perf_thread_map *any_thread;

    AUTO_FREE char *number = must_format("%d", cpu);
    struct perf_cpu_map *cpus = table_get_number(&cpu_maps, (uint64_t)cpu) ?: perf_cpu_map__new(number);
    any_thread = any_thread ?: perf_thread_map__new_dummy();
    if (!cpus || !any_thread)
        abort();
    if (!table_get_number(&cpu_maps, (uint64_t)cpu))
        table_put_number(&cpu_maps, (uint64_t)cpu, cpus);
    perf_evlist__set_maps(list, cpus, any_thread);
}

static struct perf_evlist *make_list(int cpu, size_t size)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID,
        .watermark = true,
        .wakeup_watermark = (uint32_t)MIN(size / 4, BATCH_BYTES_MAX),
    };
    ring_prepare_attr(&attr);

    struct perf_evlist *list = perf_evlist__new();
    struct perf_evsel *owner = perf_evsel__new(&attr);
    if (!list || !owner)
        abort();
    perf_evlist__add(list, owner);
    set_maps(list, cpu);
    return list;
}

/* libperf gives no descriptor back. Its own is the lowest that was free, which the event's id confirms. */
static int open_list(struct perf_evlist *list)
{
    for (int tries = 0; tries < DESCRIPTOR_RACE_TRIES; tries++) {
        int lowest = open("/", O_PATH | O_CLOEXEC);
        if (lowest < 0)
            return -errno;
        close(lowest);
        int r = perf_evlist__open(list);
        if (r < 0)
            return r;

        struct perf_counts_values reading = { 0 };
        uint64_t id;
        if (perf_evsel__read(perf_evlist__next(list, NULL), 0, 0, &reading) == 0 &&
            ioctl(lowest, PERF_EVENT_IOC_ID, &id) == 0 && id == reading.values[3])
            return lowest;
        perf_evlist__close(list);
    }
    return -EAGAIN;
}

int ring_open(int cpu, size_t size, struct ring **ret, struct error *error)
{
    const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    libperf_init(print_nothing);

    for (size_t pages = (size_t)1 << (63 - __builtin_clzll(MAX(size / page_size, 1)));; pages /= 2) {
        AUTO(ring) *ring = NEW(struct ring);
        ring->size = pages * page_size;
        ring->list = make_list(cpu, ring->size);
        ring->fd = open_list(ring->list);
        if (ring->fd == -EINVAL)
            return FAIL(error, ring->fd, "this kernel cannot tell a sample's cgroup: it takes Linux 5.7");
        if (ring->fd < 0)
            return perf_event_explain(ring->fd, error);

        /* With this flag libperf would make a table of ids, which it never frees. */
        perf_evsel__attr(perf_evlist__next(ring->list, NULL))->read_format &= ~(uint64_t)PERF_FORMAT_ID;
        if (perf_evlist__mmap(ring->list, (int)pages) == 0) {
            ring->map = perf_evlist__next_mmap(ring->list, NULL, false);
            *ret = MOVE(ring);
            return 0;
        }
        if (ring->size <= RING_SIZE_LEAST)
            return FAIL(error, -ENOMEM,
                        "cannot map a ring for CPU %d: raise the collector's limit of locked memory "
                        "(LimitMEMLOCK, ulimit -l)",
                        cpu);
    }
}

int ring_fd(const struct ring *ring)
{
    return ring->fd;
}

size_t ring_size(const struct ring *ring)
{
    return ring->size;
}

const struct perf_event_header *ring_next(struct ring *ring)
{
    perf_mmap__consume(ring->map);
    if (perf_mmap__read_init(ring->map) < 0)
        return NULL;
    return (const struct perf_event_header *)perf_mmap__read_event(ring->map);
}
