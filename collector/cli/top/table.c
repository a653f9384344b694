#include "cli/top/table.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/client/run_object.h"
#include "lib/profile/functions.h"
#include "lib/terminal/figure.h"
#include "lib/terminal/grid.h"
#include "lib/terminal/output.h"
#include "lib/text/json_output.h"

#include <math.h>

#define NAME_WIDTH_LEAST 12
#define NAME_WIDTH_MOST 40
#define VALUE_WIDTH 7     /* at least, so that columns stay in place as values change */
#define COLUMN_ROOM 11    /* that a column of values takes, about */
#define STALL_LEAST 0.005 /* shows as 0.01 */
#define QUALITY_ROOM 13   /* kept beside a long name */

static bool asks_for(const struct top_row *row, enum top_column column)
{
    if (top_column_is_measure(column)) /* an older collector has fewer */
        return json_object_object_get_ex(row->run, measure_specs[column - TOP_MEASURES].name, NULL);
    return !top_column(column).event || run_event(row->run, top_column(column).event);
}

bool top_column_is_shown(const struct top_selection *selection, enum top_column column)
{
    if (!top_column(column).key)
        return false;
    bool shown = column == TOP_NAME || column == TOP_CPUS || column == TOP_SWITCHES || column == TOP_FAULTS;
    for (size_t i = 0; i < selection->count && !shown; i++)
        shown = asks_for(selection->rows[i], column);
    return shown;
}

static const char *cgroup_path_of(const struct top_row *row)
{
    return run_text(json_member(row->run, "cgroup", json_type_object), "path");
}

static bool lies_below_any(const char *path, const struct table *paths)
{
    for (size_t length = 1; length < strlen(path); length++)
        if (path[length] == '/' && table_get(paths, path, length))
            return true;
    return false;
}

/* Gives how many rows are in the sum. One whose cgroup lies below another's is in that one's rate already. */
static size_t sum_cpus(const struct top_selection *selection, double *ret)
{
    struct table paths = { 0 };
    size_t known = 0;

    for (size_t i = 0; i < selection->count; i++) {
        const char *path = cgroup_path_of(selection->rows[i]);
        if (!isnan(selection->rows[i]->values[TOP_CPUS]))
            table_put(&paths, path, strlen(path), &paths);
    }
    *ret = 0;
    for (size_t i = 0; i < selection->count; i++) {
        const struct top_row *row = selection->rows[i];
        if (lies_below_any(cgroup_path_of(row), &paths)) {
            known++;
        } else if (!isnan(row->values[TOP_CPUS])) {
            *ret += row->values[TOP_CPUS];
            known++;
        }
    }
    table_release(&paths, NULL);
    return known;
}

void top_summary(const struct top_listing *listing, const struct top_selection *selection, struct buffer *out)
{
    double cpus;
    size_t known = sum_cpus(selection, &cpus);

    buffer_add_format(out, "%s  ", figure_time(clock_seconds(clock_wall())).text);
    if (selection->count < selection->unfiltered)
        buffer_add_format(out, "%zu of ", selection->count);
    buffer_add_format(out, "%zu container%s", selection->unfiltered, selection->unfiltered == 1 ? "" : "s");
    if (known > 0)
        buffer_add_format(out, ", %s%s CPUs over %s", known < selection->count ? ">=" : "",
                          figure_decimal(cpus, 2).text, figure_span(listing->seconds).text);
}

static struct figure figure_of(const struct top_row *row, enum top_column column)
{
    double value = row->values[column];
    if (!asks_for(row, column) ||
        (column == TOP_IPC && (!run_event(row->run, "cycles") || top_event_rate(row, "cycles") == 0)))
        return (struct figure){ "-" };
    if (isnan(value))
        return (struct figure){ "unknown" };
    if (column == TOP_IPC ||
        (top_column_is_measure(column) && measure_specs[column - TOP_MEASURES].unit == UNIT_SECONDS))
        return figure_decimal(value, 2);
    return top_column_is_measure(column) ? measure_figure(column - TOP_MEASURES, value)
                                         : figure_amount(value);
}

static void add_name(struct grid *grid, const char *name, size_t room)
{
    AUTO_FREE char *text = text_printable_copy(name);
    bool is_cut = grid_text_width(text) > room;

    for (size_t length = strlen(text); is_cut && grid_text_width(text) >= room; text[length] = '\0')
        while ((text[--length] & 0xC0) == 0x80) {
        }
    grid_cell(grid, "%s%s", text, is_cut ? "…" : "");
}

static void add_quality(struct grid *grid, json_object *run)
{
    AUTO_BUFFER struct buffer marks = { 0 };
    const char *mark;

    if (text_equal(run_text(run, "state"), "ended"))
        buffer_add_text(&marks, "ended");
    for (size_t i = 0; (mark = run_list_item(run, "quality", i)); i++)
        buffer_add_format(&marks, "%s%s", marks.length > 0 ? "," : "", mark);
    grid_cell(grid, "%s", buffer_text(&marks));
}

/* By the runs' totals, so that a column does not come and go with each round. */
static bool is_empty(const struct top_selection *selection, enum top_column column)
{
    for (size_t i = 0; i < selection->count; i++) {
        json_object *run = selection->rows[i]->run;
        double total = 0;
        if (top_column_is_measure(column))
            run_measure(run, column - TOP_MEASURES, &total);
        else
            json_number(run_event(run, top_column(column).event), "value", &total);
        if (total > 0)
            return false;
    }
    return true;
}

static bool is_quiet_stall(const struct top_selection *selection, enum top_column column)
{
    bool is_quiet = column == TOP_MEASURES + MEASURE_IO_WAIT || column == TOP_MEASURES + MEASURE_MEMORY_WAIT;
    for (size_t i = 0; i < selection->count && is_quiet; i++)
        is_quiet = !(selection->rows[i]->values[column] >= STALL_LEAST);
    return is_quiet;
}

/* The room that pods' names want. A zeroed struct means that there is no pod. */
struct pod_widths {
    size_t namespace; /* with the gap after it; 0 if all are in the one that was asked for */
    size_t name;
};

static struct pod_widths measure_pods(const struct top_selection *selection, const struct top_order *order)
{
    struct pod_widths widths = { 0 };
    for (size_t i = 0; i < selection->count; i++) {
        json_object *run = selection->rows[i]->run;
        if (!*run_pod_text(run, "name"))
            continue;
        size_t namespace = MAX(strlen(run_pod_text(run, "namespace")), strlen("NAMESPACE")) + 2;
        size_t name = MIN(strlen(run_short_name(run, SIZE_MAX).text), NAME_WIDTH_MOST);
        widths.namespace = order->namespace ? 0 : MAX(widths.namespace, namespace);
        widths.name = MAX(widths.name, name);
    }
    return widths;
}

/* Gives the room that they take beside the names. Columns give way so that the marks stay in sight. */
static size_t choose_columns(const struct top_selection *selection, const struct top_order *order,
                             size_t width, struct pod_widths pods, bool shown[TOP_COLUMN_COUNT])
{
    static const enum top_column first_to_go[] = { TOP_BRANCH_MISSES,
                                                   TOP_CACHE_MISSES,
                                                   TOP_MEASURES + MEASURE_MEMORY_WAIT,
                                                   TOP_MEASURES + MEASURE_IO_WAIT,
                                                   TOP_SWITCHES,
                                                   TOP_FAULTS,
                                                   TOP_IPC };
    size_t taken = QUALITY_ROOM + pods.namespace, name = MAX(pods.name, NAME_WIDTH_LEAST);

    for (enum top_column column = 0; column < TOP_COLUMN_COUNT; column++) {
        shown[column] = top_column_is_shown(selection, column) &&
                        (width > 0 || column == order->column || !is_quiet_stall(selection, column));
        taken += shown[column] && column != TOP_NAME ? COLUMN_ROOM : 0;
    }
    /* The empty ones go first. After those of the list go the measures, from the last. */
    for (int pass = 0; pass < 2 && width > 0; pass++) {
        for (size_t i = 0; i < ARRAY_SIZE(first_to_go) + MEASURE_COUNT && taken + name > width; i++) {
            enum top_column column = i < ARRAY_SIZE(first_to_go)
                                         ? first_to_go[i]
                                         : TOP_IPC - 1 - (unsigned)(i - ARRAY_SIZE(first_to_go));
            if (shown[column] && column != order->column && column != TOP_CPUS &&
                (pass > 0 || is_empty(selection, column))) {
                shown[column] = false;
                taken -= COLUMN_ROOM;
            }
        }
    }
    return taken;
}

void top_table(const struct top_selection *selection, const struct top_order *order, size_t width,
               struct buffer *out)
{
    char alignments[TOP_COLUMN_COUNT + sizeof "lll"] = "ll";
    memset(alignments + 2, 'r', TOP_COLUMN_COUNT - 1);
    memcpy(alignments + 1 + TOP_COLUMN_COUNT, "ll", sizeof "ll");
    AUTO(grid) *grid = grid_new(alignments, 0);
    bool shown[TOP_COLUMN_COUNT];
    /* A screen cuts the images off at its edge. In a pipe they give way to pods' names. */
    struct pod_widths pods = measure_pods(selection, order);
    size_t limit = width ?: pods.name > 0 ? OUTPUT_WIDTH : 0;
    bool with_image = limit == width;
    size_t taken = choose_columns(selection, order, limit, pods, shown);

    grid_cell(grid, "%s", pods.namespace > 0 ? "NAMESPACE" : "");
    for (enum top_column column = 0; column < TOP_COLUMN_COUNT; column++) {
        const char *arrow = order->reversed == (column == TOP_NAME) ? "▼" : "▲";
        grid_cell(grid, "%s%s", shown[column] && width > 0 && column == order->column ? arrow : "",
                  shown[column] ? top_column(column).title : "");
    }
    grid_cell(grid, "QUALITY");
    grid_cell(grid, "%s", with_image ? "IMAGE" : "");

    size_t room = MIN(MAX(limit, taken + NAME_WIDTH_LEAST) - taken, NAME_WIDTH_MOST);
    for (size_t i = 0; i < selection->count; i++) {
        const struct top_row *row = selection->rows[i];
        const char *namespace = run_pod_text(row->run, "namespace"), *image = run_text(row->run, "image");
        grid_cell(grid, "%s", pods.namespace == 0 ? "" : *namespace ? namespace : "-");
        add_name(grid, run_short_name(row->run, room).text, limit > 0 ? room : SIZE_MAX);
        for (enum top_column column = TOP_MEASURES; column < TOP_COLUMN_COUNT; column++)
            grid_cell(grid, "%*s", shown[column] ? VALUE_WIDTH : 0,
                      shown[column] ? figure_of(row, column).text : "");
        add_quality(grid, row->run);
        grid_cell(grid, "%s", !with_image ? "" : *image ? image : "-");
    }
    grid_render(grid, out);
}

static void note_error(const struct top_row *row, const char *event, struct buffer *out)
{
    const char *why = json_string(run_event(row->run, event), "error");
    if (why)
        output_add_line(out, "%s is unknown: %s", event, why);
}

void top_row_notes(const struct top_row *row, struct buffer *out)
{
    const char *mark;
    for (size_t i = 0; (mark = run_list_item(row->run, "quality", i)); i++)
        output_add_line(out, "%s: %s", mark, quality_meaning(mark));
    if (!row->earlier && !row->is_new)
        output_add_line(out, "unknown: a rate takes two readings");
    for (enum top_column column = TOP_IPC; column < TOP_COLUMN_COUNT; column++)
        note_error(row, top_column(column).event, out);
    if (asks_for(row, TOP_IPC))
        note_error(row, "cycles", out);
    for (enum measure i = 0; i < MEASURE_COUNT; i++)
        if (measure_specs[i].top_key && run_reason(row->run, measure_specs[i].name))
            output_add_line(out, "%s is unknown: %s", measure_specs[i].name, run_measure_reason(row->run, i));
}

static void put_rate(struct buffer *out, const char *key, double value)
{
    AUTO_FREE char *text = must_format("%.9g", value);
    json_put_raw(out, key, isfinite(value) ? text : "null");
}

static void put_pod(json_object *pod, struct buffer *out)
{
    if (!pod)
        return;
    json_open_object(out, "pod");
    json_object_object_foreach(pod, key, value)
        json_put_string(out, key, json_object_get_string(value));
    json_close_object(out);
}

static void put_row(const struct top_row *row, struct buffer *out)
{
    static const char *const texts[] = { "id", "name", "image", "state" };
    json_object *events = json_member(row->run, "events", json_type_object);
    const char *mark;
    uint64_t uid;

    json_open_object(out, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        json_put_string(out, texts[i], run_text(row->run, texts[i]));
    if (json_unsigned(row->run, "uid", &uid))
        json_put_unsigned(out, "uid", uid);
    put_pod(json_member(row->run, "pod", json_type_object), out);
    for (enum top_column column = TOP_MEASURES; column <= TOP_IPC; column++)
        if (top_column(column).key)
            put_rate(out, top_column(column).key, row->values[column]);
    json_open_object(out, "rates");
    if (events) {
        json_object_iter event;
        json_object_object_foreachC(events, event) put_rate(out, event.key, top_event_rate(row, event.key));
    }
    json_close_object(out);
    json_open_array(out, "quality");
    for (size_t i = 0; (mark = run_list_item(row->run, "quality", i)); i++)
        json_put_string(out, NULL, mark);
    json_close_array(out);
    json_close_object(out);
}

void top_json(const struct top_listing *listing, const struct top_selection *selection, struct buffer *out)
{
    json_open_object(out, NULL);
    json_put_seconds(out, "time", clock_wall());
    put_rate(out, "seconds", listing->seconds);
    json_open_array(out, "containers");
    for (size_t i = 0; i < selection->count; i++)
        put_row(selection->rows[i], out);
    json_close_array(out);
    json_close_line(out);
}
