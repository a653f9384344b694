#include "sampling/sampling_event.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/kernel/perf_event.h"
#include "lib/kernel/registers.h"
#include "sampling/build_id_probe.h"
#include "sampling/decode.h"

#include <sys/ioctl.h>

static struct perf_event_attr side_band_attr(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .comm = true,
        .comm_exec = true,
        .task = true,
        .namespaces = true,
        .cgroup = true,
        .mmap = true,
        .mmap2 = true,
        .build_id = build_ids_are_harmless(),
    };
}

static bool sampling_attr(const struct event *event, int cpu, struct sampling_rate rate,
                          struct perf_event_attr *attr)
{
    if (!event_attr(event, cpu, attr))
        return false;
    attr->disabled = true;
    attr->freq = true;
    /* The kernel lowers its limit by itself under load. Each sample has its period, so weights stay right. */
    attr->sample_freq = MIN(rate.frequency, perf_event_max_sample_rate());
    if (rate.off_cpu_began) {
        attr->freq = false;
        attr->sample_period = 1;
        attr->config1 = rate.off_cpu_began;
        attr->config2 = SECOND / rate.frequency;
    }
    if (rate.stack_size > 0) {
        attr->sample_type = STACKS_SAMPLE_TYPE;
        attr->sample_regs_user = USER_REGISTERS_MASK;
        attr->sample_stack_user = (uint32_t)(rate.stack_size - rate.stack_size % sizeof(uint64_t));
    }
    return true;
}

int sampling_event_try(const struct event *event)
{
    struct perf_event_attr attr;
    if (!sampling_attr(event, -1, (struct sampling_rate){ .frequency = 1 }, &attr))
        return -ENOENT;
    AUTO_CLOSE int fd = perf_event_open_self(&attr);
    return MIN(fd, 0);
}

int sampling_event_add_chains(struct sampling_event *sampling)
{
    int failure = 0;
    for (size_t i = 0; i < sampling->count && !sampling->has_chains; i++)
        if (sampling->sources[i]->fd >= 0)
            failure = ring_set_attach_program(sampling->rings, sampling->sources[i]) ?: failure;
    sampling->has_chains = true;
    return failure;
}

/* Adds no source if the CPU is offline, or lacks the event. */
static int open_source(struct sampling_event *sampling, int cgroup_fd, struct cpu_ring *cpu_ring,
                       struct error *error)
{
    struct perf_event_attr attr = side_band_attr();
    if (sampling->event && !sampling_attr(sampling->event, cpu_ring->cpu, sampling->rate, &attr))
        return 0;
    attr.disabled = true;
    attr.read_format = perf_event_features().counts_losses ? PERF_FORMAT_LOST : 0;
    ring_prepare_attr(&attr);

    struct source *source;
    attr.exclude_idle = cgroup_fd < 0 && sampling->event;
    int r = cgroup_fd < 0 ? perf_event_open_cpu(&attr, cpu_ring->cpu, -1)
                          : perf_event_open_cgroup(&attr, cgroup_fd, cpu_ring->cpu, -1);
    if (r == -ENODEV)
        return 0;
    if (r >= 0)
        r = ring_set_connect(sampling->rings, cpu_ring, r, sampling, &source);
    if (r < 0)
        return perf_event_explain(r, error);
    source->is_side_band = !sampling->event;
    source->next_weight =
        attr.freq && !event_needs_counter(sampling->event) && !event_is_clock(sampling->event);
    *ARRAY_APPEND(sampling->sources, sampling->count) = source;

    /* Trimming only saves time, so it may fail, as it does for a tracepoint. */
    bool trims = sampling->rate.stack_size > 0 && language_program_trims(sampling->rings->languages);
    r = sampling->has_chains || trims ? ring_set_attach_program(sampling->rings, source) : 0;
    return r < 0 && sampling->has_chains ? perf_event_explain(r, error) : 0;
}

int sampling_event_open(struct sampling_event *sampling, int cgroup_fd, struct error *error)
{
    struct ring_set *rings = sampling->rings;
    int r = ring_set_check_room(rings, rings->count, error);
    for (size_t i = 0; i < rings->count && r == 0; i++)
        r = open_source(sampling, cgroup_fd, rings->cpus[i], error);
    return r;
}

/* Gives its losses that were not told yet. */
static uint64_t stop_source(struct sampling_event *sampling, struct source *source)
{
    bool adds_up = source->fd >= 0 && source->next_weight > 0;
    uint64_t lost = ring_set_stop_source(sampling->rings, source);
    sampling->counted += adds_up ? source->counted : 0;
    return lost;
}

static void free_spent_sources(struct sampling_event *sampling)
{
    uint64_t progress = backlog_progress(&sampling->rings->backlog);
    size_t kept = 0;
    for (size_t i = 0; i < sampling->count; i++) {
        struct source *source = sampling->sources[i];
        if (source->fd < 0 && source->changed < progress)
            ring_set_free_source(sampling->rings, source);
        else
            sampling->sources[kept++] = source;
    }
    sampling->count = kept;
}

static struct source *open_source_on(const struct sampling_event *sampling, int cpu)
{
    for (size_t i = 0; i < sampling->count; i++)
        if (sampling->sources[i]->fd >= 0 && sampling->sources[i]->cpu_ring->cpu == cpu)
            return sampling->sources[i];
    return NULL;
}

static int follow_cpu(struct sampling_event *sampling, int cgroup_fd, const struct online_cpu *cpu,
                      struct error *error)
{
    struct ring_set *rings = sampling->rings;
    struct source *old = open_source_on(sampling, cpu->number);
    if (old && old->changed > cpu->since)
        return 0;
    struct cpu_ring *cpu_ring = ring_set_find(rings, cpu->number);
    if (!cpu_ring)
        return FAIL(error, -ENODEV, "that CPU has no ring: see the collector's log");
    if (!old && ring_set_check_room(rings, 1, error) < 0)
        return FAIL(
            error, -EMFILE,
            "sampling has used up its descriptors: raise the collector's limit (LimitNOFILE, ulimit -n)");

    uint64_t lost = old ? stop_source(sampling, old) : 0;
    if (lost > 0)
        ring_set_tell_loss(rings, old, lost);

    int r = open_source(sampling, cgroup_fd, cpu_ring, error);
    const struct source *source = open_source_on(sampling, cpu->number);
    if (source && sampling->enabled)
        ioctl(source->fd, PERF_EVENT_IOC_ENABLE, 0);
    if (source && !sampling->event) /* threads and mappings may have changed there unseen */
        ring_set_tell_loss(rings, source, 0);
    return r;
}

int sampling_event_follow_cpus(struct sampling_event *sampling, int cgroup_fd, const struct online_cpus *cpus,
                               struct error *error)
{
    int failure = 0;
    free_spent_sources(sampling);
    for (size_t i = 0; i < cpus->count; i++)
        failure = follow_cpu(sampling, cgroup_fd, &cpus->cpus[i], error) ?: failure;
    return failure;
}

void sampling_event_enable(struct sampling_event *sampling)
{
    sampling->enabled = true;
    for (size_t i = 0; i < sampling->count; i++)
        if (sampling->sources[i]->fd >= 0)
            ioctl(sampling->sources[i]->fd, PERF_EVENT_IOC_ENABLE, 0);
}

int sampling_event_retune(struct sampling_event *sampling, int cgroup_fd, struct sampling_rate rate,
                          uint64_t *ret_lost, struct error *error)
{
    /* PERF_EVENT_IOC_PERIOD would leave a clock's samples with their old period. */
    struct sampling_rate old_rate = sampling->rate;
    free_spent_sources(sampling);
    size_t old_count = sampling->count;
    sampling->rate = rate;
    int r = sampling_event_open(sampling, cgroup_fd, error);
    if (r < 0) {
        sampling->rate = old_rate;
        while (sampling->count > old_count)
            ring_set_free_source(sampling->rings, sampling->sources[--sampling->count]);
        return r;
    }
    for (size_t i = 0; i < old_count; i++)
        *ret_lost += stop_source(sampling, sampling->sources[i]);
    sampling_event_enable(sampling);
    return 0;
}

uint64_t sampling_event_stop(struct sampling_event *sampling)
{
    uint64_t lost = 0;
    for (size_t i = 0; i < sampling->count; i++)
        lost += stop_source(sampling, sampling->sources[i]);
    return lost;
}

double sampling_event_weighed_share(const struct sampling_event *sampling)
{
    return sampling->weighed < sampling->counted ? (double)sampling->weighed / (double)sampling->counted : 1;
}

void sampling_event_release(struct sampling_event *sampling)
{
    while (sampling->count > 0)
        ring_set_free_source(sampling->rings, sampling->sources[--sampling->count]);
    free(MOVE(sampling->sources));
    event_unref(MOVE(sampling->event));
}
