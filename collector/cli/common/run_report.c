#include "cli/common/run_report.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/client/run_object.h"
#include "lib/terminal/figure.h"
#include "lib/terminal/grid.h"
#include "lib/terminal/output.h"

#include <inttypes.h>

static void add_fact(struct grid *grid, const char *name, const char *value)
{
    if (!*value)
        return;
    grid_cell(grid, "%s", name);
    grid_cell(grid, "%s", value);
}

static void add_owner_and_times(struct grid *grid, json_object *run)
{
    uint64_t number;
    double time;

    if (json_unsigned(run, "uid", &number) && number != 0) {
        grid_cell(grid, "owner");
        grid_cell(grid, "uid %" PRIu64, number);
    }
    if (json_unsigned(run, "pid", &number)) {
        grid_cell(grid, "pid");
        grid_cell(grid, "%" PRIu64, number);
    }
    if (json_number(run, "started", &time))
        add_fact(grid, "started", figure_time(time).text);
    if (json_number(run, "ended", &time))
        add_fact(grid, "ended", figure_time(time).text);
}

static void add_exit(struct grid *grid, json_object *run)
{
    struct shown_exit ending;
    if (run_exit_of(run, &ending)) {
        grid_cell(grid, "exit");
        grid_cell(grid, "%u%s%s%s%s", ending.code, ending.signal ? ", signal " : "", ending.signal ?: "",
                  ending.was_stopped ? ", stopped" : "", ending.has_failed ? " (failed)" : "");
    } else if (run_reason(run, "exit")) {
        grid_cell(grid, "exit");
        grid_cell(grid, "unknown: %s", run_reason(run, "exit"));
    }
}

static void report_identity(json_object *run, struct buffer *out)
{
    AUTO(grid) *grid = grid_new("ll", 2);
    json_object *pod = json_member(run, "pod", json_type_object);
    json_object *labels = json_member(run, "labels", json_type_object);

    if (!text_equal(run_text(run, "id"), run_text(run, "name")))
        add_fact(grid, "id", run_text(run, "id"));
    add_fact(grid, "image", run_text(run, "image"));
    if (run_command_text(run, "program")) {
        grid_cell(grid, "command");
        grid_cell(grid, "%s (digest %s)", run_command_text(run, "program"),
                  run_command_text(run, "digest") ?: "unknown");
    }
    if (pod) {
        grid_cell(grid, "pod");
        grid_cell(grid, "%s/%s", run_text(pod, "namespace"), run_text(pod, "name"));
    }
    add_fact(grid, "cgroup", run_text(json_member(run, "cgroup", json_type_object), "path"));
    add_owner_and_times(grid, run);
    add_exit(grid, run);
    if (labels) {
        json_object_object_foreach(labels, key, value) {
            grid_cell(grid, "label");
            grid_cell(grid, "%s=%s", key, json_object_get_string(value) ?: "");
        }
    }
    grid_render(grid, out);
}

/* Whether the event is `base`, with or without modifiers. */
static bool event_is(const char *name, const char *base)
{
    const char *rest = text_after(name, base);
    return rest && (*rest == '\0' || *rest == ':');
}

/* The columns: the count, its name, "#", a figure that follows from it, its unit, and the running ratio. */
static struct grid *counts_new(void)
{
    return grid_new("rllrll", 2);
}

static void add_derived(struct grid *grid, struct figure figure, const char *unit)
{
    grid_cell(grid, "%s", *unit ? "#" : "");
    grid_cell(grid, "%s", figure.text);
    grid_cell(grid, "%s", unit);
}

static void derive(struct grid *grid, json_object *run, const char *name, double value)
{
    double cycles, instructions, cpu_seconds = 0;
    run_measure(run, MEASURE_CPU_TIME, &cpu_seconds);

    if (event_is(name, "instructions") && (run_companion_value(run, name, "cycles", &cycles) ||
                                           run_companion_value(run, name, "cpu-cycles", &cycles)))
        add_derived(grid, figure_decimal(value / cycles, 2), "instructions per cycle");
    else if (strstr(name, "-misses") && run_companion_value(run, name, "instructions", &instructions))
        add_derived(grid, figure_decimal(1000 * value / instructions, 2), "per 1,000 instructions");
    else if (event_is(name, "task-clock") || event_is(name, "cpu-clock"))
        add_derived(grid, figure_decimal(value / 1e9, 3), "seconds");
    else if (cpu_seconds <= 0)
        add_derived(grid, (struct figure){ "" }, "");
    else if (event_is(name, "cycles") || event_is(name, "cpu-cycles"))
        add_derived(grid, figure_decimal(value / cpu_seconds / 1e9, 3), "GHz");
    else
        add_derived(grid, figure_scaled(value / cpu_seconds), "per CPU second");
}

static void add_event(struct grid *grid, json_object *run, const char *name, json_object *event)
{
    uint64_t value;
    double ratio;

    if (!json_unsigned(event, "value", &value)) {
        grid_cell(grid, "unknown");
        grid_cell(grid, "%s", name);
        grid_cell(grid, "#");
        grid_rest_of_row(grid, "%s", json_string(event, "error") ?: "the collector gave no reason");
        return;
    }

    grid_cell(grid, "%s", figure_count(value).text);
    grid_cell(grid, "%s", name);
    derive(grid, run, name, (double)value);
    if (json_number(event, "running_ratio", &ratio) && ratio < 1)
        grid_cell(grid, "(scaled from %s%%)", figure_decimal(MIN(100 * ratio, 99.99), 2).text);
    grid_end_row(grid);
}

static void add_cpu_time(struct grid *grid, json_object *run)
{
    double number;
    bool known = run_measure(run, MEASURE_CPU_TIME, &number);

    grid_cell(grid, "%s", known ? figure_decimal(number, 6).text : "unknown");
    grid_cell(grid, "%s", measure_specs[MEASURE_CPU_TIME].stat_text);
    if (run_cpus_utilized(run, &number)) {
        add_derived(grid, figure_decimal(number, 3),
                    run_is_partial(run) ? "CPUs utilized, or more" : "CPUs utilized");
    } else if (!known && run_measure_reason(run, MEASURE_CPU_TIME)) {
        grid_cell(grid, "#");
        grid_rest_of_row(grid, "%s", run_measure_reason(run, MEASURE_CPU_TIME));
    }
    grid_end_row(grid);
}

static char *cpu_limits(json_object *run)
{
    double own, outer;
    bool has_own = run_measure(run, MEASURE_CPU_LIMIT, &own);
    if (!run_measure(run, MEASURE_OUTER_CPU_LIMIT, &outer))
        return has_own ? must_format("limit %g CPUs", own / 1000) : NULL;
    return has_own ? must_format("limit %g CPUs, and %g above it", own / 1000, outer / 1000)
                   : must_format("limit %g CPUs above it", outer / 1000);
}

char *run_measure_detail(json_object *run, enum measure measure)
{
    double number, p99;
    if (measure == MEASURE_CPU_TIME && run_cpus_utilized(run, &number))
        return must_format("%s CPUs%s", figure_decimal(number, 2).text,
                           run_is_partial(run) ? ", or more" : "");
    if (measure == MEASURE_WAIT && run_measure(run, MEASURE_WAIT_MEDIAN, &number) &&
        run_measure(run, MEASURE_WAIT_P99, &p99))
        return must_format("median %sms, 99th percentile %sms", figure_decimal(number * 1000, 2).text,
                           figure_decimal(p99 * 1000, 2).text);
    if (measure == MEASURE_PEAK_MEMORY && run_measure(run, MEASURE_MEMORY_LIMIT, &number))
        return must_format("limit %s", figure_bytes(number).text);
    return measure == MEASURE_THROTTLED ? cpu_limits(run) : NULL;
}

static bool is_listed(enum measure measure)
{
    return measure_specs[measure].stat_text && measure != MEASURE_CPU_TIME;
}

/* Many share a reason, so each reason is given once. */
static void report_unknown(json_object *run, struct buffer *out)
{
    const char *reasons[MEASURE_COUNT];
    for (enum measure i = 0; i < MEASURE_COUNT; i++)
        reasons[i] = is_listed(i) && !run_measure(run, i, &(double){ 0 }) ? run_measure_reason(run, i) : NULL;

    size_t count = 0;
    for (enum measure first = 0; first < MEASURE_COUNT; first++) {
        AUTO_BUFFER struct buffer names = { 0 };
        const char *reason = reasons[first];
        for (enum measure i = first; reason && i < MEASURE_COUNT; i++)
            if (reasons[i] && text_equal(reasons[i], reason)) {
                buffer_add_format(&names, "%s%s", i > first ? ", " : "", measure_specs[i].name);
                reasons[i] = NULL;
            }
        if (reason) {
            buffer_add_text(out, count++ == 0 ? "\n" : "");
            output_add_paragraph(out, 2, OUTPUT_WIDTH, "unknown %s: %s", names.data, reason);
        }
    }
}

static void report_measures(json_object *run, struct buffer *out)
{
    AUTO(grid) *grid = grid_new("rll", 2);
    size_t count = 0;
    for (enum measure i = 0; i < MEASURE_COUNT; i++) {
        double number;
        if (!is_listed(i) || !run_measure(run, i, &number))
            continue;
        AUTO_FREE char *detail = run_measure_detail(run, i);
        grid_cell(grid, "%s",
                  figure_decimal(number, measure_specs[i].unit == UNIT_SECONDS && number > 0 ? 6 : 0).text);
        grid_cell(grid, "%s", measure_specs[i].stat_text);
        grid_cell(grid, "%s%s", detail ? "#  " : "", detail ?: "");
        count++;
    }
    buffer_add_text(out, count > 0 ? "\n" : "");
    grid_render(grid, out);
    report_unknown(run, out);
}

static void report_counts(json_object *run, struct buffer *out)
{
    AUTO(grid) *grid = counts_new();
    json_object *events = json_member(run, "events", json_type_object);
    double seconds;
    bool has_elapsed = run_measure(run, MEASURE_ELAPSED, &seconds);

    add_cpu_time(grid, run);
    if (events) {
        json_object_object_foreach(events, name, event)
            add_event(grid, run, name, event);
    }

    grid_rest_of_row(grid, "%s", "");
    grid_cell(grid, "%s", has_elapsed ? figure_decimal(seconds, 6).text : "unknown");
    grid_cell(grid, "seconds elapsed");
    if (!has_elapsed) {
        grid_cell(grid, "#");
        grid_rest_of_row(grid, "%s", run_measure_reason(run, MEASURE_ELAPSED));
    }
    grid_end_row(grid);
    grid_render(grid, out);
    report_measures(run, out);
}

void run_report_remarks(json_object *run, struct buffer *out)
{
    const char *text;

    if (run_list_item(run, "quality", 0) || run_list_item(run, "warnings", 0))
        buffer_add_char(out, '\n');
    for (size_t i = 0; (text = run_list_item(run, "quality", i)); i++)
        output_add_line(out, "  %s: %s", text, quality_meaning(text));
    for (size_t i = 0; (text = run_list_item(run, "warnings", i)); i++)
        output_add_line(out, "  warning: %s", text);
}

void run_report(json_object *run, struct buffer *out)
{
    output_add_line(out, "Counts for '%s' (%s):", run_full_name(run).text, run_text(run, "state"));
    buffer_add_char(out, '\n');
    report_identity(run, out);
    buffer_add_char(out, '\n');
    if (text_equal(run_text(run, "state"), "refused"))
        output_add_line(out, "  not counted: %s", run_text(run, "error"));
    else
        report_counts(run, out);
    run_report_remarks(run, out);
}
