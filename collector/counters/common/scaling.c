#include "counters/common/scaling.h"

#include "lib/base/macros.h"

static uint64_t advance(uint64_t *last, uint64_t now)
{
    uint64_t change = now > *last ? now - *last : 0;
    *last += change;
    return change;
}

static void add_scaled(uint64_t *total, uint64_t value, uint64_t numerator, uint64_t denominator)
{
    unsigned __int128 sum = *total + ((unsigned __int128)value * numerator + denominator / 2) / denominator;
    *total = sum > UINT64_MAX ? UINT64_MAX : (uint64_t)sum;
}

struct interval group_clock_advance(struct group_clock *clock, uint64_t enabled, uint64_t running)
{
    struct interval interval = {
        .enabled = advance(&clock->enabled, enabled),
        .running = advance(&clock->running, running),
    };

    clock->carried += interval.enabled;
    if (interval.running > 0) {
        interval.covered = clock->carried;
        clock->carried = 0;
    }
    return interval;
}

void count_add_interval(struct count *count, uint64_t change, const struct interval *interval)
{
    count->raw += change;
    count->enabled += interval->enabled;
    count->running += interval->running;
    if (interval->running > 0 && interval->covered > interval->running)
        add_scaled(&count->value, change, interval->covered, interval->running);
    else
        add_scaled(&count->value, change, 1, 1);
}

void count_add_carried(struct count *count, uint64_t carried)
{
    if (count->running > 0)
        add_scaled(&count->value, count->raw, carried, count->running);
}

void count_take_back(struct count *count, uint64_t value, const struct group_clock *clock)
{
    count->value -= MIN(count->value, value);
    count->raw -= MIN(count->raw, value);
    count->enabled -= MIN(count->enabled, clock->enabled);
    count->running -= MIN(count->running, clock->running);
}

void counts_catch_up(struct counts *counts, const struct counts *later)
{
    for (size_t i = 0; i < counts->count; i++) {
        struct count *count = &counts->items[i];
        struct group_clock clock = { .enabled = count->enabled, .running = count->running };
        struct interval interval =
            group_clock_advance(&clock, later->items[i].enabled, later->items[i].running);
        uint64_t raw = count->raw;
        count_add_interval(count, advance(&raw, later->items[i].raw), &interval);
    }
}
