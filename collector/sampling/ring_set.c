#include "sampling/ring_set.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/kernel/cpus.h"
#include "lib/kernel/perf_event.h"
#include "sampling/build_id_probe.h"
#include "sampling/decode.h"

#include <sys/ioctl.h>

/* A record is stamped a moment before it can be read. */
#define WRITE_DELAY MILLISECOND

#define SOME_BYTES (256 * KIB)

/* Decoded, a record takes up to four times its size in the ring. */
#define ALL_BYTES(ring) (4 * ring_size(ring))

int ring_set_check_room(const struct ring_set *rings, size_t descriptors, struct error *error)
{
    /* The last quarter is kept for counting containers that start later. */
    const struct descriptor_budget *budget = rings->budget;
    uint64_t limit = budget->limit - budget->limit / 4;
    if (budget->used + descriptors <= limit)
        return 0;
    return FAIL(error, -EMFILE,
                "sampling needs %zu descriptors, and %ju of the %ju that it may fill are in use: raise the "
                "collector's limit (LimitNOFILE, ulimit -n)",
                descriptors, (uintmax_t)budget->used, (uintmax_t)limit);
}

static int on_filling(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *userdata)
{
    const struct ring_set *rings = userdata;
    return sd_event_source_set_enabled(rings->work, SD_EVENT_ON);
}

static int add_cpu_ring(struct ring_set *rings, int cpu, struct error *error)
{
    struct ring *ring;
    int r = ring_set_check_room(rings, 1, error) ?: ring_open(cpu, rings->ring_size, &ring, error);
    if (r < 0)
        return r == -ENODEV ? 0 : r; /* that CPU has just gone offline */

    struct cpu_ring *cpu_ring = NEW(struct cpu_ring);
    *cpu_ring = (struct cpu_ring){ .cpu = cpu, .ring = ring, .queue = backlog_add_queue(&rings->backlog) };
    cpu_ring->queue->complete_until = clock_monotonic() - WRITE_DELAY;
    TAILQ_INIT(&cpu_ring->sources);
    *ARRAY_APPEND(rings->cpus, rings->count) = cpu_ring;
    budget_take(rings->budget, 1);

    r = sd_event_add_io(rings->loop, &cpu_ring->filling, ring_fd(ring), EPOLLIN, on_filling, rings);
    if (r < 0)
        return FAIL(error, r, "cannot wait for the ring of CPU %d: %m", cpu);
    sd_event_source_set_description(cpu_ring->filling, "ring");
    return 0;
}

struct cpu_ring *ring_set_find(const struct ring_set *rings, int cpu)
{
    for (size_t i = 0; i < rings->count; i++)
        if (rings->cpus[i]->cpu == cpu)
            return rings->cpus[i];
    return NULL;
}

int ring_set_open(struct ring_set *rings, struct error *error)
{
    AUTO(perf_cpu_map) *cpus = NULL;
    int r = cpus_online(&cpus, error);
    for (size_t i = 0; i < rings->count; i++)
        rings->cpus[i]->has_program = false; /* its CPU may have been offline */
    for (size_t i = 0; r == 0 && i < cpus_count(cpus); i++)
        if (!ring_set_find(rings, cpus_at(cpus, i)))
            r = add_cpu_ring(rings, cpus_at(cpus, i), error);
    return r;
}

void ring_set_close(struct ring_set *rings)
{
    while (rings->count > 0) {
        struct cpu_ring *cpu_ring = rings->cpus[--rings->count];
        sd_event_source_disable_unref(cpu_ring->filling);
        if (rings->languages)
            language_program_leave_ring(rings->languages, cpu_ring->cpu);
        chain_pieces_release(&cpu_ring->pieces);
        ring_free(cpu_ring->ring);
        free(cpu_ring);
        budget_give_back(rings->budget, 1);
    }
    free(MOVE(rings->cpus));
    backlog_release(&rings->backlog);
    table_release(&rings->sources_by_id, NULL);
}

int ring_set_connect(struct ring_set *rings, struct cpu_ring *cpu_ring, int fd,
                     struct sampling_event *sampling, struct source **ret)
{
    AUTO_CLOSE int event_fd = fd;
    uint64_t id;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0 ||
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd(cpu_ring->ring)) < 0)
        return -errno;

    struct source *source = NEW(struct source);
    *source = (struct source){ .sampling = sampling,
                               .cpu_ring = cpu_ring,
                               .fd = MOVE_FD(event_fd),
                               .id = id,
                               .changed = clock_monotonic() };
    TAILQ_INSERT_TAIL(&cpu_ring->sources, source, link);
    table_put_number(&rings->sources_by_id, id, source);
    budget_take(rings->budget, 1);
    *ret = source;
    return 0;
}

int ring_set_attach_program(struct ring_set *rings, const struct source *source)
{
    struct cpu_ring *cpu_ring = source->cpu_ring;
    int r = 0;
    if (!cpu_ring->has_program)
        r = language_program_join_ring(rings->languages, cpu_ring->cpu, ring_fd(cpu_ring->ring));
    cpu_ring->has_program = r == 0;
    return r == -ENODEV ? 0 /* that CPU is offline */ : r ?: language_program_attach(rings->languages, source->fd);
}

static uint64_t read_new_losses(struct source *source)
{
    struct {
        uint64_t value;
        uint64_t lost;
    } reading = { 0 };
    if (read(source->fd, &reading, sizeof reading) > 0)
        source->counted = reading.value;
    if (reading.lost <= source->lost)
        return 0;
    uint64_t count = reading.lost - source->lost;
    source->lost = reading.lost;
    return count;
}

uint64_t ring_set_stop_source(struct ring_set *rings, struct source *source)
{
    if (source->fd < 0)
        return 0;
    uint64_t lost = read_new_losses(source);
    close_fd(&source->fd);
    source->changed = clock_monotonic();
    TAILQ_REMOVE(&source->cpu_ring->sources, source, link);
    budget_give_back(rings->budget, 1);
    return lost;
}

void ring_set_free_source(struct ring_set *rings, struct source *source)
{
    ring_set_stop_source(rings, source);
    table_remove_number(&rings->sources_by_id, source->id);
    free(source);
}

void ring_set_tell_loss(struct ring_set *rings, const struct source *source, uint64_t count)
{
    struct cpu_ring *cpu_ring = source->cpu_ring;
    struct record loss = { .type = RECORD_LOST, .event_id = source->id };
    loss.time = MAX(cpu_ring->queue->last_time, cpu_ring->queue->complete_until);
    loss.lost = count;
    backlog_push(&rings->backlog, cpu_ring->queue, &loss);
}

/* The kernel's own note of a loss names whichever event wrote next, so each event is asked for its own. */
static void charge_losses(struct ring_set *rings, struct cpu_ring *cpu_ring)
{
    FOREACH_SAFE(source, &cpu_ring->sources, link) {
        uint64_t count = read_new_losses(source);
        if (count > 0)
            ring_set_tell_loss(rings, source, count);
    }
}

/* Where the kernel does not tell who lost, it may have been any container's forks and mappings. */
static void mark_side_bands_lost(struct ring_set *rings, struct cpu_ring *cpu_ring)
{
    FOREACH_SAFE(source, &cpu_ring->sources, link)
        if (source->is_side_band)
            ring_set_tell_loss(rings, source, 0);
}

static void queue_record(struct ring_set *rings, struct cpu_ring *cpu_ring,
                         const struct perf_event_header *header)
{
    struct record record;
    cpu_ring->read_since_empty += header->size;
    if (record_decode(header, header->size, build_ids_are_harmless(), &record) < 0) {
        rings->health->skipped_records++;
        return;
    }
    if (chain_pieces_take(&cpu_ring->pieces, &record))
        return;
    if (record.type == RECORD_LOST && perf_event_features().counts_losses) {
        charge_losses(rings, cpu_ring);
    } else {
        if (record.type == RECORD_LOST)
            mark_side_bands_lost(rings, cpu_ring);
        backlog_push(&rings->backlog, cpu_ring->queue, &record);
    }
}

/* No record would have fitted after its last, and none has come for long. */
static bool has_stood_full(const struct cpu_ring *cpu_ring, uint64_t now)
{
    size_t size = ring_size(cpu_ring->ring);
    return cpu_ring->read_since_empty > size - MIN(size / 2, UINT16_MAX) &&
           now > cpu_ring->queue->last_time + SECOND;
}

static bool fill_queue(struct ring_set *rings, struct cpu_ring *cpu_ring, size_t limit, uint64_t now)
{
    while (cpu_ring->queue->bytes < limit) {
        const struct perf_event_header *header = ring_next(cpu_ring->ring);
        if (header) {
            queue_record(rings, cpu_ring, header);
            continue;
        }
        /* The kernel notes a loss only with the next record, which may never come. */
        if (cpu_ring->read_since_empty > ring_size(cpu_ring->ring) / 2)
            charge_losses(rings, cpu_ring);
        if (!perf_event_features().counts_losses && has_stood_full(cpu_ring, now))
            mark_side_bands_lost(rings, cpu_ring);
        cpu_ring->read_since_empty = 0;
        cpu_ring->queue->complete_until = now - WRITE_DELAY;
        return true;
    }
    cpu_ring->queue->complete_until = cpu_ring->queue->last_time;
    return false;
}

bool ring_set_fill(struct ring_set *rings, enum fill fill)
{
    uint64_t now = clock_monotonic();
    bool empty = true;
    for (size_t i = 0; i < rings->count; i++) {
        struct cpu_ring *cpu_ring = rings->cpus[i];
        empty &= fill_queue(rings, cpu_ring, fill == FILL_ALL ? ALL_BYTES(cpu_ring->ring) : SOME_BYTES, now);
    }
    return empty;
}
