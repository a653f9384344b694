#include "lib/model/totals.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <stdlib.h>

void totals_release(struct totals *totals)
{
    for (size_t i = 0; i < totals->count; i++)
        event_unref(totals->items[i].event);
    free(totals->items);
    *totals = (struct totals){ 0 };
}

/* Room is made at once for all that are `coming`, this one included, as each snapshot sums every run anew. */
static void add_event(struct totals *totals, const struct total *more, size_t coming)
{
    size_t i = 0;
    while (i < totals->count && !text_equal(totals->items[i].event->name, more->event->name))
        i++;
    if (i == TOTALS_EVENTS_MAX) {
        totals->lacks_events = true;
        return;
    }
    if (i == totals->count) {
        if (i >= totals->capacity) {
            totals->capacity = i + coming;
            totals->items = must_realloc(totals->items, totals->capacity, sizeof *totals->items);
        }
        totals->items[totals->count++] = (struct total){ .event = event_ref(more->event) };
    }

    totals->items[i].value += more->value;
    totals->items[i].enabled += more->enabled;
    totals->items[i].running += more->running;
}

void totals_add_counts(struct totals *totals, const struct counts *counts)
{
    measures_combine(totals->measures, counts->measures);
    for (size_t i = 0; i < counts->count; i++) {
        const struct count *count = &counts->items[i];
        if (!count_unknown_reason(count))
            add_event(totals, &(struct total){ count->event, count->value, count->enabled, count->running },
                      counts->count - i);
    }
}

void totals_add(struct totals *totals, const struct totals *more)
{
    measures_combine(totals->measures, more->measures);
    totals->lacks_events |= more->lacks_events;
    for (size_t i = 0; i < more->count; i++)
        add_event(totals, &more->items[i], more->count - i);
}
