#include "lib/model/snapshot.h"

void state_lines_release(struct state_lines *lines)
{
    for (size_t i = 0; i < lines->identity_count; i++)
        container_unref(lines->identities[i]);
    free(lines->identities);
    buffer_release(&lines->text);
    *lines = (struct state_lines){ 0 };
}

static void free_tallies(struct tally_snapshot *tallies, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        container_unref(tallies[i].latest.container);
        totals_release(&tallies[i].totals);
    }
    free(tallies);
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;

    free_tallies(snapshot->series, snapshot->series_count);
    free_tallies(snapshot->images, snapshot->image_count);
    state_lines_release(&snapshot->state);
    free(snapshot);
}

static uint64_t time_between(const struct outage *first)
{
    return first[1].from - MIN(first[1].from, first[0].until);
}

void outages_add(struct outages *outages, uint64_t from, uint64_t until)
{
    if (outages->count == OUTAGES_MAX) {
        struct outage *closest = outages->items, *last = &outages->items[OUTAGES_MAX - 1];
        for (struct outage *each = closest; each < last; each++)
            if (time_between(each) < time_between(closest))
                closest = each;
        closest[1] =
            (struct outage){ MIN(closest[0].from, closest[1].from), MAX(closest[0].until, closest[1].until) };
        memmove(closest, closest + 1, (size_t)(last - closest) * sizeof *closest);
        outages->count--;
    }
    outages->items[outages->count++] = (struct outage){ MIN(from, until), until };
}
