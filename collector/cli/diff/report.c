#include "cli/diff/report.h"

#include "cli/diff/pairing.h"
#include "lib/base/text.h"
#include "lib/client/run_object.h"
#include "lib/terminal/figure.h"
#include "lib/terminal/grid.h"
#include "lib/terminal/output.h"
#include "lib/text/json_output.h"

static struct figure figure_of(const struct metric *metric, double value)
{
    if (metric->measure < MEASURE_COUNT && measure_specs[metric->measure].unit == UNIT_SECONDS)
        return figure_decimal(value, 4);
    return figure_decimal(value, value == (double)(uint64_t)value ? 0 : 1);
}

static void add_side(struct grid *grid, const struct metric *metric, const struct spread *spread, size_t runs)
{
    grid_cell(grid, "%s", spread->unknown ? "unknown" : figure_of(metric, spread->median).text);
    if (spread->unknown || runs == 1)
        grid_cell(grid, "%s", "");
    else
        grid_cell(grid, "(%s to %s)", figure_of(metric, spread->least).text,
                  figure_of(metric, spread->most).text);
}

static void add_row(struct grid *grid, const struct pairing *pairing, const struct metric *metric)
{
    grid_cell(grid, "%s", metric->name);
    for (size_t side = 0; side < SIDE_COUNT; side++)
        add_side(grid, metric, &metric->sides[side], pairing->sides[side].count);

    double change;
    if (metric_change(metric, &change))
        grid_cell(grid, "%+.1f%%", change);
    else
        grid_cell(grid, metric->sides[BEFORE].unknown || metric->sides[AFTER].unknown ? "-" : "from 0");
    if (metric->verdict != VERDICT_NOT_GATED)
        grid_cell(grid, "%s (limit %.10g%%)", verdict_names[metric->verdict], metric->threshold);
    else
        grid_cell(grid, "%s", "");
}

static void add_subject(const struct side *side, const struct selection *selection, const char *heading,
                        struct buffer *out)
{
    double started = 0;
    json_number(selection->runs[0], "started", &started);
    if (selection->count == 1 && !side->has_more)
        output_add_line(out, "%-8s %s, the run of %s", heading, side->typed, figure_time(started).text);
    else
        output_add_line(out, "%-8s %s, median and range of %s%zu run%s since %s", heading, side->typed,
                        side->has_more ? "the latest " : "", selection->count,
                        selection->count == 1 ? "" : "s", figure_time(started).text);
}

static void add_command(const struct pairing *pairing, struct buffer *out)
{
    AUTO_FREE char *before = selection_name(&pairing->sides[BEFORE]);
    AUTO_FREE char *after = selection_name(&pairing->sides[AFTER]);
    if (!text_equal(before, after))
        output_add_line(out, "Command: %s before, %s after", before, after);
    else if (run_command_text(pairing->sides[AFTER].runs[0], "digest"))
        output_add_line(out, "Command: %s", after);
}

/* JSON has them all. */
static bool deserves_row(const struct metric *metric)
{
    const struct spread *before = &metric->sides[BEFORE], *after = &metric->sides[AFTER];
    if (metric->verdict != VERDICT_NOT_GATED || metric->measure == MEASURE_COUNT ||
        metric->measure == MEASURE_CPU_TIME || metric->measure == MEASURE_ELAPSED)
        return true;
    return !measure_specs[metric->measure].is_detail && (before->most > 0 || after->most > 0);
}

static void add_table(const struct pairing *pairing, struct buffer *out)
{
    AUTO(grid) *grid = grid_new("lrlrlrl", 0);
    const char *const headings[] = {
        "METRIC", "BEFORE", "", "AFTER", "", "CHANGE", pairing->verdict == VERDICT_NOT_GATED ? "" : "GATE",
    };
    for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
        grid_cell(grid, "%s", headings[i]);

    AUTO_BUFFER struct buffer footnotes = { 0 };
    for (size_t i = 0; i < pairing->metric_count; i++) {
        const struct metric *metric = &pairing->metrics[i];
        const char *unknown = metric->sides[BEFORE].unknown ?: metric->sides[AFTER].unknown;
        if (!deserves_row(metric))
            continue;
        add_row(grid, pairing, metric);
        if (unknown)
            output_add_line(&footnotes, "unknown %s: %s", metric->name, unknown);
    }
    grid_render(grid, out);
    if (footnotes.length > 0)
        buffer_add_format(out, "\n%s", footnotes.data);
}

void comparison_report(const struct comparison *comparison, struct buffer *out)
{
    for (size_t i = 0; i < comparison->pairing_count; i++) {
        const struct pairing *pairing = &comparison->pairings[i];
        buffer_add_text(out, i > 0 ? "\n" : "");
        add_subject(&comparison->sides[BEFORE], &pairing->sides[BEFORE], "Before:", out);
        add_subject(&comparison->sides[AFTER], &pairing->sides[AFTER], "After:", out);
        add_command(pairing, out);
        buffer_add_char(out, '\n');
        add_table(pairing, out);
    }
}

static void put_number(struct buffer *out, const char *key, bool is_known, double number)
{
    char text[32];
    snprintf(text, sizeof text, "%.15g", is_known ? number : 0);
    json_put_raw(out, key, is_known ? text : "null");
}

static void put_side(const struct side *side, const char *key, struct buffer *out)
{
    json_open_object(out, key);
    json_put_string(out, "subject", side->typed);
    json_put_boolean(out, "has_earlier_runs", side->has_more);
    json_open_array(out, "image_ids");
    for (size_t i = 0; i < side->image_id_count; i++)
        json_put_string(out, NULL, side->image_ids[i]);
    json_close_array(out);
    json_open_array(out, "runs");
    for (size_t i = 0; i < side->reply.count; i++)
        json_put_raw(out, NULL, side->reply.runs[i].text);
    json_close_array(out);
    json_close_object(out);
}

static void put_metric(const struct metric *metric, struct buffer *out)
{
    json_open_object(out, metric->name);
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        const struct spread *spread = &metric->sides[side];
        json_open_object(out, side_names[side]);
        put_number(out, "median", !spread->unknown, spread->median);
        put_number(out, "min", !spread->unknown, spread->least);
        put_number(out, "max", !spread->unknown, spread->most);
        if (spread->unknown)
            json_put_string(out, "error", spread->unknown);
        json_close_object(out);
    }
    double change = 0;
    bool has_change = metric_change(metric, &change);
    put_number(out, "change_percent", has_change, change);
    put_number(out, "limit_percent", metric->verdict != VERDICT_NOT_GATED, metric->threshold);
    json_put_string(out, "verdict", verdict_names[metric->verdict]);
    json_close_object(out);
}

static void put_results(const struct pairing *pairing, struct buffer *out)
{
    json_put_string(out, "verdict", verdict_names[pairing->verdict]);
    json_open_object(out, "metrics");
    for (size_t i = 0; i < pairing->metric_count; i++)
        put_metric(&pairing->metrics[i], out);
    json_close_object(out);
    json_open_array(out, "flaws");
    for (size_t i = 0; i < pairing->flaws.count; i++)
        json_put_string(out, NULL, pairing->flaws.texts[i]);
    json_close_array(out);
}

static void put_pairing(const struct pairing *pairing, struct buffer *out)
{
    json_open_object(out, NULL);
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        const struct selection *selection = &pairing->sides[side];
        json_open_object(out, side_names[side]);
        json_put_string(out, "program", run_command_text(selection->runs[0], "program"));
        json_put_string(out, "digest", run_command_text(selection->runs[0], "digest"));
        json_put_unsigned(out, "runs", selection->count);
        json_close_object(out);
    }
    put_results(pairing, out);
    json_close_object(out);
}

void comparison_report_json(const struct comparison *comparison, struct buffer *out)
{
    const struct pairing *worst = comparison->pairings;
    while (worst->verdict != comparison->verdict)
        worst++;

    json_open_object(out, NULL);
    put_results(worst, out);
    json_open_array(out, "commands");
    for (size_t i = 0; i < comparison->pairing_count; i++)
        put_pairing(&comparison->pairings[i], out);
    json_close_array(out);
    warnings_put_json(&comparison->notes, out);
    for (size_t side = 0; side < SIDE_COUNT; side++)
        put_side(&comparison->sides[side], side_names[side], out);
    json_close_line(out);
}
