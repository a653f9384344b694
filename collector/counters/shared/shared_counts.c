#include "counters/shared/shared_counts.h"

#include "counters/common/scaling.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

struct entry {
    uint8_t place;
    uint8_t slot;
    bool is_timed;
    uint64_t value; /* at the last read */
    struct group_clock clock;
};

struct shared_counts {
    const struct account *account;
    size_t count;
    struct entry entries[];
};

/* By its name, which is all that a resumed run has of an event that it may no longer ask for. */
static struct entry entry_of(const struct shared_engine *engine, const struct event *event, size_t place)
{
    for (size_t i = 0; i < engine->slot_count; i++)
        if (text_equal(engine->slots[i]->name, event->name))
            return (struct entry){ (uint8_t)place, (uint8_t)i, .is_timed = engine->slot_groups[i] != 0 };
    return (struct entry){ .place = (uint8_t)place, .slot = SLOT_SWITCHES };
}

struct shared_counts *shared_counts_new(const struct shared_engine *engine, const struct account *account,
                                        const struct counts *counts, event_set places)
{
    struct shared_counts *shared =
        must_calloc(1, sizeof *shared + event_set_size(places) * sizeof(struct entry));
    shared->account = account;
    for (size_t i = 0; i < counts->count; i++)
        if (event_set_has(places, i))
            shared->entries[shared->count++] = entry_of(engine, counts->items[i].event, i);
    return shared;
}

void shared_counts_read(struct shared_counts *shared, struct counts *counts)
{
    const struct account_totals *totals = &shared->account->program;
    for (size_t i = 0; i < shared->count; i++) {
        struct entry *entry = &shared->entries[i];
        struct event_totals now = entry->slot == SLOT_SWITCHES
                                      ? (struct event_totals){ .value = totals->switches }
                                      : totals->events[entry->slot];
        if (!entry->is_timed)
            now.enabled = (uint64_t)totals->time;
        struct interval interval =
            group_clock_advance(&entry->clock, now.enabled, now.enabled - MIN(now.enabled, now.missed));
        now.value = MAX(now.value, entry->value);
        count_add_interval(&counts->items[entry->place], now.value - entry->value, &interval);
        entry->value = now.value;
    }
}

void shared_counts_settle(const struct shared_counts *shared, struct counts *counts)
{
    for (size_t i = 0; i < shared->count; i++)
        count_add_carried(&counts->items[shared->entries[i].place], shared->entries[i].clock.carried);
}

void shared_counts_take_back(const struct shared_counts *shared, struct counts *counts)
{
    for (size_t i = 0; i < shared->count; i++) {
        const struct entry *entry = &shared->entries[i];
        count_take_back(&counts->items[entry->place], entry->value, &entry->clock);
    }
}
