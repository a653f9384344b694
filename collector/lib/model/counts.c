#include "lib/model/counts.h"

#include "lib/base/memory.h"

#include <stdlib.h>
#include <string.h>

void counts_init(struct counts *counts, const struct event_list *events)
{
    *counts = (struct counts){ .count = events->count, .items = NEW_ARRAY(struct count, events->count) };
    for (size_t i = 0; i < events->count; i++)
        counts->items[i].event = event_ref(events->events[i]);
}

struct counts counts_copy(const struct counts *counts)
{
    struct counts copy = *counts;
    copy.items = NEW_ARRAY(struct count, counts->count);
    for (size_t i = 0; i < counts->count; i++) {
        copy.items[i] = counts->items[i];
        event_ref(copy.items[i].event);
        if (copy.items[i].error)
            copy.items[i].error = must_strdup(copy.items[i].error);
    }
    return copy;
}

void counts_release(struct counts *counts)
{
    for (size_t i = 0; i < counts->count; i++) {
        event_unref(counts->items[i].event);
        free(counts->items[i].error);
    }
    free(counts->items);
    *counts = (struct counts){ 0 };
}

void counts_subtract(struct counts *counts, const struct counts *earlier)
{
    for (enum measure i = 0; i < MEASURE_COUNT; i++)
        if (measure_specs[i].combination == COMBINE_SUM)
            counts->measures[i].value -= MIN(counts->measures[i].value, earlier->measures[i].value);
    for (size_t i = 0; i < counts->count; i++) {
        counts->items[i].value -= earlier->items[i].value;
        counts->items[i].raw -= earlier->items[i].raw;
        counts->items[i].enabled -= earlier->items[i].enabled;
        counts->items[i].running -= earlier->items[i].running;
    }
}

void counts_set_unknown(struct counts *counts, const char *reason)
{
    memset(counts->measures, 0, sizeof counts->measures);
    for (size_t i = 0; i < counts->count; i++)
        count_set_error(&counts->items[i], reason);
}

bool counts_are_multiplexed(const struct counts *counts)
{
    for (size_t i = 0; i < counts->count; i++)
        if (!counts->items[i].error && counts->items[i].running < counts->items[i].enabled)
            return true;
    return false;
}

void count_set_error(struct count *count, const char *reason)
{
    if (!count->error)
        count->error = must_strdup(reason);
}

const char *count_unknown_reason(const struct count *count)
{
    if (!count->error && count->enabled > 0 && count->running == 0)
        return "it never got a hardware counter while the container ran: count fewer events at once";
    return count->error;
}

uint64_t running_ratio(uint64_t running, uint64_t enabled)
{
    const uint64_t whole = 1000000;
    return running >= enabled ? whole : (uint64_t)((unsigned __int128)running * whole / enabled);
}
