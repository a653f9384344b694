#include "cli/top/rates.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/client/run_object.h"

#include <math.h>

static const struct top_column_spec own_columns[TOP_COLUMN_COUNT] = {
    [TOP_NAME] = { "name", "NAME", NULL },
    [TOP_IPC] = { "ipc", "IPC", "instructions" },
    [TOP_CACHE_MISSES] = { "cache-misses", "CACHE-M/s", "cache-misses" },
    [TOP_BRANCH_MISSES] = { "branch-misses", "BRANCH-M/s", "branch-misses" },
    [TOP_SWITCHES] = { "switches", "SWITCHES/s", "context-switches" },
    [TOP_FAULTS] = { "faults", "FAULTS/s", "page-faults" },
};

struct top_column_spec top_column(enum top_column column)
{
    if (!top_column_is_measure(column))
        return own_columns[column];
    const struct measure_spec *spec = &measure_specs[column - TOP_MEASURES];
    return (struct top_column_spec){ spec->top_key, spec->top_title, NULL };
}

void top_listing_release(struct top_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        json_object_put(listing->rows[i].run);
        json_object_put(listing->rows[i].earlier);
        free(listing->rows[i].key);
    }
    free(listing->rows);
    *listing = (struct top_listing){ 0 };
}

void top_listing_take(struct top_listing *listing, json_object *item)
{
    json_object *run = json_member(item, "run", json_type_object);
    if (!run || text_equal(run_text(run, "state"), "refused"))
        return;

    uint64_t cgroup = 0;
    double started = 0;
    json_unsigned(json_member(run, "cgroup", json_type_object), "id", &cgroup);
    json_number(run, "started", &started);
    *ARRAY_APPEND(listing->rows, listing->count) = (struct top_row){
        .run = json_object_get(run),
        .key = must_format("%ju %f %s", (uintmax_t)cgroup, started, run_text(run, "id")),
        .read_at = clock_monotonic(),
    };
}

/* A scaled estimate can fall, and then says nothing about the time between. */
double top_event_rate(const struct top_row *row, const char *event)
{
    uint64_t before = 0, now;
    if (!run_event_value(row->run, event, &now) ||
        !(row->is_new || run_event_value(row->earlier, event, &before)) || now < before)
        return NAN;
    return (double)(now - before) / row->seconds;
}

/* The rate of a sum, and any other measure as it is now. */
static double measure_of(const struct top_row *row, enum measure measure)
{
    double before = 0, now;
    if (!run_measure(row->run, measure, &now))
        return NAN;
    if (measure_specs[measure].combination != COMBINE_SUM)
        return now;
    if (!(row->is_new || run_measure(row->earlier, measure, &before)) || now < before)
        return NAN;
    return (now - before) / row->seconds;
}

static bool is_running(json_object *run)
{
    return text_equal(run_text(run, "state"), "running");
}

static void compare(struct top_row *row, const struct top_row *earlier, double seconds)
{
    bool has_appeared = !earlier && seconds > 0;

    row->earlier = earlier ? json_object_get(earlier->run) : NULL;
    row->seconds = earlier ? clock_seconds(row->read_at - earlier->read_at) : seconds;
    row->is_new = has_appeared && !run_is_partial(row->run);
    row->is_shown = has_appeared || is_running(row->run) || is_running(row->earlier);
    if (!row->is_shown)
        return;

    for (size_t i = 0; i < TOP_COLUMN_COUNT; i++)
        row->values[i] = own_columns[i].event ? top_event_rate(row, own_columns[i].event) : NAN;
    double cycles = top_event_rate(row, "cycles");
    row->values[TOP_IPC] = cycles > 0 ? row->values[TOP_IPC] / cycles : NAN;
    for (enum measure i = 0; i < MEASURE_COUNT; i++)
        row->values[TOP_MEASURES + i] = measure_of(row, i);
}

void top_listing_advance(struct top_listing *current, struct top_listing *next)
{
    struct table index = { 0 };
    for (size_t i = 0; i < current->count; i++)
        table_put(&index, current->rows[i].key, strlen(current->rows[i].key), &current->rows[i]);

    next->done_at = clock_monotonic();
    next->seconds = current->done_at ? clock_seconds(next->done_at - current->done_at) : 0;
    for (size_t i = 0; i < next->count; i++)
        compare(&next->rows[i], table_get(&index, next->rows[i].key, strlen(next->rows[i].key)),
                next->seconds);

    table_release(&index, NULL);
    top_listing_release(current);
    *current = *next;
    *next = (struct top_listing){ 0 };
}

static int compare_rows(const void *first, const void *second, void *context)
{
    const struct top_row *a = *(const struct top_row *const *)first,
                         *b = *(const struct top_row *const *)second;
    const struct top_order *order = context;
    int by_name = strcmp(run_full_name(a->run).text, run_full_name(b->run).text) ?: strcmp(a->key, b->key);
    int direction = order->reversed ? -1 : 1;
    double x = a->values[order->column], y = b->values[order->column];

    if (order->column == TOP_NAME)
        return direction * by_name;
    if (!isnan(x) != !isnan(y))
        return isnan(x) ? 1 : -1;
    return direction * ((x < y) - (x > y)) ?: by_name;
}

static bool matches(json_object *run, const char *filter)
{
    /* Any short text is somewhere in 64 hex digits, so an id matches only by its start. */
    return strcasestr(run_full_name(run).text, filter) || strcasestr(run_text(run, "image"), filter) ||
           text_after(run_text(run, "id"), filter);
}

struct top_selection top_select(const struct top_listing *listing, const struct top_order *order)
{
    struct top_selection selection = { .rows = NEW_ARRAY(const struct top_row *, listing->count + 1) };
    struct top_order context = *order;

    for (size_t i = 0; i < listing->count; i++) {
        const struct top_row *row = &listing->rows[i];
        selection.unfiltered += row->is_shown;
        if (row->is_shown && run_is_in_namespace(row->run, order->namespace) &&
            matches(row->run, order->filter ?: ""))
            selection.rows[selection.count++] = row;
    }
    qsort_r(selection.rows, selection.count, sizeof(const struct top_row *), compare_rows, &context);
    return selection;
}

void top_selection_release(struct top_selection *selection)
{
    free(selection->rows);
}
