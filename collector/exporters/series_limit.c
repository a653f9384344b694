#include "exporters/series_limit.h"

#include "lib/base/memory.h"

static uint64_t series_of(const struct tally_snapshot *tally, bool of_image)
{
    const struct totals *totals = &tally->totals;
    uint64_t count = totals->count + totals->lacks_events;
    for (enum measure i = 0; i < MEASURE_COUNT; i++)
        count += totals->measures[i].is_known && measure_series(i, of_image)->name;

    /*
     * An image has its runs and its failed runs. A container has a ratio for each event, its info, its start
     * and perhaps its end.
     */
    return count + (of_image ? 2 : totals->count + 2 + (tally->latest.ended != 0));
}

static bool take(struct series_choice *choice, uint64_t *room, uint64_t wanted)
{
    bool fits = wanted <= *room;
    if (fits)
        *room -= wanted;
    else
        choice->left_out += wanted;
    return fits;
}

static void choose_containers(const struct snapshot *snapshot, bool of_root, bool ended,
                              struct series_choice *choice, uint64_t *room)
{
    for (size_t i = 0; i < snapshot->series_count; i++) {
        const struct tally_snapshot *series = &snapshot->series[i];
        if ((series->latest.container->uid == 0) == of_root && (series->latest.ended != 0) == ended)
            choice->has_series[i] = take(choice, room, series_of(series, false));
    }
}

static void choose_owners(const struct snapshot *snapshot, bool of_root, struct series_choice *choice,
                          uint64_t *room)
{
    choose_containers(snapshot, of_root, false, choice, room);
    for (size_t i = 0; i < snapshot->image_count; i++)
        if ((snapshot->images[i].latest.container->uid == 0) == of_root)
            choice->has_image[i] = take(choice, room, series_of(&snapshot->images[i], true));
    choose_containers(snapshot, of_root, true, choice, room);
}

struct series_choice series_choose(const struct snapshot *snapshot)
{
    struct series_choice choice = { NEW_ARRAY(bool, snapshot->series_count),
                                    NEW_ARRAY(bool, snapshot->image_count), 0 };
    uint64_t room = snapshot->textfile.series_max;
    choose_owners(snapshot, true, &choice, &room);
    choose_owners(snapshot, false, &choice, &room);
    return choice;
}

void series_choice_release(struct series_choice *choice)
{
    free(choice->has_series);
    free(choice->has_image);
}
