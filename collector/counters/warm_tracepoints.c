#include "counters/warm_tracepoints.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/kernel/perf_event.h"
#include "lib/loop/async_close.h"

/* Jobs that follow each other this closely share one registration of their tracepoints. */
#define SWEEP_PAUSE SECOND

/* False if the event has no copy. */
static bool mark(struct warm_tracepoints *warm, const struct event *event, enum tracepoint_use use)
{
    for (size_t i = 0; i < warm->count && event_is_tracepoint(event); i++) {
        if (warm->items[i].id == event->encodings[0].config[0]) {
            warm->items[i].uses |= use;
            return true;
        }
    }
    return false;
}

void warm_tracepoints_mark(struct warm_tracepoints *warm, const struct counts *counts)
{
    for (size_t i = 0; i < counts->count; i++)
        mark(warm, counts->items[i].event, USE_COUNTING);
}

bool warm_tracepoints_need_sweep(const struct warm_tracepoints *warm)
{
    return warm->count > 0 && clock_monotonic() >= warm->swept + SWEEP_PAUSE;
}

int warm_tracepoints_keep(struct warm_tracepoints *warm, const struct event *event, enum tracepoint_use use,
                          struct error *error)
{
    struct perf_event_attr attr;
    if (!event_is_tracepoint(event) || mark(warm, event, use) || !event_attr(event, -1, &attr))
        return 0;
    if (warm->count == WARM_TRACEPOINTS_MAX)
        return FAIL(error, -E2BIG, "at most %d different tracepoints are counted at once",
                    WARM_TRACEPOINTS_MAX);

    if (budget_left(warm->budget) == 0)
        return perf_event_explain(-EMFILE, error);

    attr.disabled = true;
    int fd = perf_event_open_self(&attr);
    if (fd < 0)
        return FAIL(error, fd, "the kernel refused this tracepoint: %m");
    warm->items[warm->count++] = (struct warm_tracepoint){ attr.config, fd, use };
    budget_take(warm->budget, 1);
    return 0;
}

void warm_tracepoints_release(struct warm_tracepoints *warm)
{
    while (warm->count > 0)
        close_fd(&warm->items[--warm->count].fd);
}

void warm_tracepoints_sweep(struct warm_tracepoints *warm, bool anyone_samples)
{
    int unused[WARM_TRACEPOINTS_MAX];
    size_t unused_count = 0;
    struct warm_tracepoints kept = { .budget = warm->budget, .swept = clock_monotonic() };
    for (size_t i = 0; i < warm->count; i++) {
        const struct warm_tracepoint *item = &warm->items[i];
        if (item->uses)
            kept.items[kept.count++] =
                (struct warm_tracepoint){ item->id, item->fd,
                                          anyone_samples ? item->uses & USE_SAMPLING : 0 };
        else
            unused[unused_count++] = item->fd;
    }

    if (unused_count > 0 && async_close(unused, unused_count, NULL) < 0)
        return;
    budget_give_back(warm->budget, unused_count);
    *warm = kept;
}
