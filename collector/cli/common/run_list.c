#include "cli/common/run_list.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/client/run_object.h"
#include "lib/terminal/figure.h"
#include "lib/terminal/grid.h"
#include "lib/terminal/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define SHORT_ID_LENGTH 12
#define ENGINE_ID_LENGTH 64
#define NOT_COUNTED "-"

#define POD_NAME_ROOM_LEAST 24

/* Those that every table has, if some run has a value. */
enum column {
    COLUMN_ID,
    COLUMN_NAMESPACE,
    COLUMN_NAME,
    COLUMN_IMAGE,
    COLUMN_DETAIL,
    COLUMN_EXIT,
    COLUMN_ELAPSED,
    COLUMN_CPU_TIME,
    COLUMN_CPUS,
    COLUMN_IPC,
    COLUMN_SWITCHES,
    COLUMN_FAULTS,
    COLUMN_COUNT
};

/* Pods' names are long, and these give way to them in turn. */
static const enum column first_to_go[] = { COLUMN_IMAGE, COLUMN_FAULTS, COLUMN_SWITCHES,
                                           COLUMN_IPC,   COLUMN_ID,     COLUMN_CPUS };

struct listing {
    struct grid *grid;
    enum run_list_detail detail;
    size_t gone;      /* how many of first_to_go */
    size_t name_room; /* for POD/NAME */
    bool with_namespace;
    bool with_exit;
    bool with_ipc;
    bool with_quality;
    bool columns[MEASURE_COUNT]; /* of measures, after those that are always there */
    struct table said;
    struct buffer footnotes;
};

static void add_footnote(struct listing *listing, const char *subject, const char *text)
{
    AUTO_FREE char *note = must_format("%s: %s", subject, text);
    if (!table_put(&listing->said, note, strlen(note), listing))
        output_add_line(&listing->footnotes, "%s", note);
}

/* An engine's ids are shown by their start, as the engine shows them. Those that people chose stay whole. */
static void add_id(struct listing *listing, const char *id)
{
    bool random = strlen(id) == ENGINE_ID_LENGTH && strspn(id, "0123456789abcdef") == ENGINE_ID_LENGTH;
    grid_cell(listing->grid, "%.*s", random ? SHORT_ID_LENGTH : (int)strlen(id), id);
}

static void explain_unknown(struct listing *listing, const char *name, const char *reason)
{
    AUTO_FREE char *subject = must_format("unknown %s", name);
    if (reason)
        add_footnote(listing, subject, reason);
}

static void add_unknown(struct listing *listing, json_object *run, const char *name)
{
    json_object *event = run_event(run, name);
    grid_cell(listing->grid, event ? "unknown" : NOT_COUNTED);
    explain_unknown(listing, name, json_string(event, "error"));
}

static void add_count(struct listing *listing, json_object *run, const char *name)
{
    uint64_t value;
    if (run_event_value(run, name, &value))
        grid_cell(listing->grid, "%s", figure_count(value).text);
    else
        add_unknown(listing, run, name);
}

static bool instructions_per_cycle(json_object *run, double *ret)
{
    uint64_t instructions, cycles;
    if (!run_event_value(run, "instructions", &instructions) || !run_event_value(run, "cycles", &cycles) ||
        cycles == 0)
        return false;
    *ret = (double)instructions / (double)cycles;
    return true;
}

static void add_ipc(struct listing *listing, json_object *run)
{
    double ipc;
    if (!listing->with_ipc)
        grid_cell(listing->grid, "%s", "");
    else if (instructions_per_cycle(run, &ipc))
        grid_cell(listing->grid, "%s", figure_decimal(ipc, 2).text);
    else if (json_string(run_event(run, "cycles"), "error"))
        add_unknown(listing, run, "cycles");
    else if (json_string(run_event(run, "instructions"), "error"))
        add_unknown(listing, run, "instructions");
    else
        grid_cell(listing->grid, NOT_COUNTED);
}

static bool is_always_shown(enum measure measure)
{
    return measure == MEASURE_ELAPSED || measure == MEASURE_CPU_TIME;
}

static void add_measure(struct listing *listing, json_object *run, enum measure measure)
{
    const struct measure_spec *spec = &measure_specs[measure];
    double number;

    if (run_measure(run, measure, &number)) {
        grid_cell(listing->grid, "%s",
                  is_always_shown(measure) ? figure_span(number).text : measure_figure(measure, number).text);
    } else {
        grid_cell(listing->grid, "unknown");
        explain_unknown(listing, spec->name, run_measure_reason(run, measure));
    }
}

static void add_exit(struct listing *listing, json_object *run)
{
    struct shown_exit ending;
    if (!listing->with_exit || text_equal(run_text(run, "state"), "running")) {
        grid_cell(listing->grid, "%s", listing->with_exit ? "-" : "");
    } else if (!run_exit_of(run, &ending)) {
        grid_cell(listing->grid, "unknown");
        explain_unknown(listing, "exit", run_reason(run, "exit"));
    } else if (ending.was_stopped && !ending.has_failed) {
        grid_cell(listing->grid, "stop");
    } else if (ending.signal) {
        grid_cell(listing->grid, "%s", ending.signal);
    } else {
        grid_cell(listing->grid, "%u", ending.code);
    }
}

static void add_numbers(struct listing *listing, json_object *run)
{
    struct grid *grid = listing->grid;
    double number;

    add_measure(listing, run, MEASURE_ELAPSED);
    add_measure(listing, run, MEASURE_CPU_TIME);
    if (!run_cpus_utilized(run, &number))
        grid_cell(grid, "unknown");
    else if (run_is_partial(run))
        grid_cell(grid, ">=%.2f", number);
    else
        grid_cell(grid, "%s", figure_decimal(number, 2).text);
}

static void add_remarks(struct listing *listing, json_object *run)
{
    AUTO_BUFFER struct buffer marks = { 0 };
    const char *text;

    for (size_t i = 0; (text = run_list_item(run, "quality", i)); i++) {
        buffer_add_format(&marks, "%s%s", i > 0 ? "," : "", text);
        add_footnote(listing, text, quality_meaning(text));
    }
    grid_cell(listing->grid, "%s", buffer_text(&marks));
    for (size_t i = 0; (text = run_list_item(run, "warnings", i)); i++) {
        AUTO_FREE char *subject = must_format("warning: %s", run_full_name(run).text);
        add_footnote(listing, subject, text);
    }
}

static void add_row(struct listing *listing, json_object *run)
{
    struct grid *grid = listing->grid;

    add_id(listing, run_text(run, "id"));
    grid_cell(grid, "%s",
              !listing->with_namespace          ? ""
              : *run_pod_text(run, "namespace") ? run_pod_text(run, "namespace")
                                                : "-");
    grid_cell(grid, "%s", run_short_name(run, listing->name_room).text);
    grid_cell(grid, "%s", *run_text(run, "image") ? run_text(run, "image") : "-");
    double ended;
    if (listing->detail == LIST_WITH_END && json_number(run, "ended", &ended))
        grid_cell(grid, "%s", figure_short_time(ended).text);
    else
        grid_cell(grid, "%s", listing->detail == LIST_WITH_STATE ? run_text(run, "state") : "");
    if (text_equal(run_text(run, "state"), "refused")) {
        grid_rest_of_row(grid, "%s%s", listing->detail == LIST_WITH_END ? "refused: " : "",
                         run_text(run, "error"));
        return;
    }
    add_exit(listing, run);
    add_numbers(listing, run);
    add_ipc(listing, run);
    add_count(listing, run, "context-switches");
    add_count(listing, run, "page-faults");
    for (enum measure i = 0; i < MEASURE_COUNT; i++)
        if (listing->columns[i])
            add_measure(listing, run, i);
    add_remarks(listing, run);
}

/* A grid with its headings. It borrows `alignments`. */
static struct grid *start_grid(const struct listing *listing, struct buffer *alignments)
{
    const char *const details[] = {
        [LIST_PLAIN] = "", [LIST_WITH_STATE] = "STATE", [LIST_WITH_END] = "ENDED"
    };
    const char *const titles[COLUMN_COUNT] = { "ID",
                                               listing->with_namespace ? "NAMESPACE" : "",
                                               "NAME",
                                               "IMAGE",
                                               details[listing->detail],
                                               listing->with_exit ? "EXIT" : "",
                                               "ELAPSED",
                                               measure_specs[MEASURE_CPU_TIME].list_title,
                                               "CPUS",
                                               listing->with_ipc ? "IPC" : "",
                                               "SWITCHES",
                                               "FAULTS" };

    buffer_add_text(alignments, "lllllrrrrrrr");
    for (enum measure i = 0; i < MEASURE_COUNT; i++)
        buffer_add_text(alignments, listing->columns[i] ? "r" : "");
    buffer_add_text(alignments, "l");

    struct grid *grid = grid_new(alignments->data, 0);
    for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
        grid_cell(grid, "%s", titles[i]);
    for (enum measure i = 0; i < MEASURE_COUNT; i++)
        if (listing->columns[i])
            grid_cell(grid, "%s", measure_specs[i].list_title ?: measure_specs[i].name);
    grid_cell(grid, "%s", listing->with_quality ? "QUALITY" : "");
    return grid;
}

/* Gives its width. */
static size_t render_table(const struct reply *reply, struct listing listing, struct buffer *out)
{
    AUTO_BUFFER struct buffer alignments = { 0 };
    AUTO(grid) *grid = listing.grid = start_grid(&listing, &alignments);
    for (size_t i = 0; i < reply->count; i++)
        add_row(&listing, reply->runs[i].object);
    for (size_t i = 0; i < listing.gone; i++)
        grid_hide_column(grid, first_to_go[i]);

    buffer_truncate(out, 0);
    grid_render(grid, out);
    if (listing.footnotes.length > 0)
        buffer_add_format(out, "\n%s", listing.footnotes.data);
    table_release(&listing.said, NULL);
    buffer_release(&listing.footnotes);
    return grid_width(grid);
}

/* The sum or the most of the known values. Gives whether no run lacks one, or a part of one. */
static bool total_of(const struct reply *reply, enum measure measure, double *ret)
{
    bool is_whole = true;
    *ret = 0;
    for (size_t i = 0; i < reply->count; i++) {
        double value = 0;
        is_whole &= run_measure(reply->runs[i].object, measure, &value) &&
                    (measure == MEASURE_ELAPSED || !run_is_partial(reply->runs[i].object));
        *ret = measure_specs[measure].combination == COMBINE_SUM ? *ret + value : MAX(*ret, value);
    }
    return is_whole;
}

static void add_totals(const struct reply *reply, struct buffer *out)
{
    AUTO_BUFFER struct buffer text = { 0 };
    size_t failed = 0;
    for (size_t i = 0; i < reply->count; i++) {
        struct shown_exit ending;
        failed += run_exit_of(reply->runs[i].object, &ending) && ending.has_failed;
    }
    buffer_add_format(&text, "Total of %zu runs", reply->count);
    if (failed > 0)
        buffer_add_format(&text, " (%zu failed)", failed);

    const char *separator = ":";
    for (enum measure i = 0; i < MEASURE_COUNT; i++) {
        const struct measure_spec *spec = &measure_specs[i];
        double total;
        bool is_whole = total_of(reply, i, &total);
        if (spec->is_limit || spec->is_detail || total <= 0)
            continue;
        buffer_add_format(&text, "%s %s %s%s", separator, spec->list_title ?: "ELAPSED",
                          is_whole ? "" : ">=", measure_figure(i, total).text);
        separator = ",";
    }
    buffer_add_char(out, '\n');
    output_add_paragraph(out, 0, OUTPUT_WIDTH, "%s", text.data);
}

static void fit_pods(const struct reply *reply, struct listing *listing, size_t room, struct buffer *out)
{
    listing->name_room = GRID_COLUMN_WIDTH_MAX;
    for (size_t width; (width = render_table(reply, *listing, out)) > room;) {
        if (listing->gone < ARRAY_SIZE(first_to_go))
            listing->gone++;
        else if (listing->name_room > POD_NAME_ROOM_LEAST)
            listing->name_room -= MIN(width - room, listing->name_room - POD_NAME_ROOM_LEAST);
        else
            break;
    }
}

static void render(const struct reply *reply, const struct run_list_form *form, struct buffer *out)
{
    struct listing listing = { .detail = form->detail, .name_room = SIZE_MAX };
    bool has_pods = false;
    for (size_t i = 0; i < reply->count; i++) {
        double ipc;
        has_pods |= *run_pod_text(reply->runs[i].object, "name") != '\0';
        listing.with_exit |= run_exit_of(reply->runs[i].object, &(struct shown_exit){ 0 });
        listing.with_ipc |= instructions_per_cycle(reply->runs[i].object, &ipc);
        listing.with_quality |= run_list_item(reply->runs[i].object, "quality", 0) != NULL;
    }
    for (enum measure i = 0; i < MEASURE_COUNT; i++)
        listing.columns[i] =
            !is_always_shown(i) && (form->columns[i] || (form->is_wide && measure_specs[i].list_title));

    struct winsize terminal = { 0 };
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal);
    size_t room = terminal.ws_col ?: OUTPUT_WIDTH;
    listing.with_namespace = has_pods && !form->namespace;
    if (has_pods && !form->is_wide)
        fit_pods(reply, &listing, room, out);
    for (enum measure i = 0; i < MEASURE_COUNT; i++) {
        double total;
        total_of(reply, i, &total);
        if (listing.columns[i] || is_always_shown(i) || !measure_specs[i].list_title || total <= 0)
            continue;
        listing.columns[i] = true;
        if (render_table(reply, listing, out) > room)
            listing.columns[i] = false;
    }
    render_table(reply, listing, out);
    if (form->detail == LIST_WITH_END && reply->count > 1)
        add_totals(reply, out);
}

static void render_json(const struct reply *reply, struct buffer *out)
{
    buffer_add_char(out, '[');
    for (size_t i = 0; i < reply->count; i++)
        buffer_add_format(out, "\n%s%s", reply->runs[i].text, i + 1 < reply->count ? "," : "\n");
    buffer_add_text(out, "]\n");
}

int run_list_print(const struct invocation *invocation, const struct reply *reply, struct run_list_form form)
{
    AUTO_BUFFER struct buffer out = { 0 };
    if (invocation->json)
        render_json(reply, &out);
    else
        render(reply, &form, &out);
    int status = output_print(&out);

    /* The user may have forgotten sudo. */
    if (!invocation->json && reply->count == 0 && geteuid() != 0)
        log_info("hint: " RUNS_OF_OTHERS_ARE_HIDDEN);
    return status;
}
