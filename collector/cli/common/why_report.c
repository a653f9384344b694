#include "cli/common/why_report.h"

#include "cli/common/run_report.h"
#include "lib/base/text.h"
#include "lib/client/run_object.h"
#include "lib/terminal/figure.h"
#include "lib/terminal/grid.h"
#include "lib/terminal/output.h"

#define SHARE_SHOWN_LEAST 0.005
#define NEIGHBOUR_ROOM (GRID_COLUMN_WIDTH_MAX - sizeof "  behind ''" + 1)

static const struct {
    enum measure measure;
    const char *title;
} rows[] = {
    { MEASURE_CPU_TIME, "on a CPU" },
    { MEASURE_WAIT, "waiting for a CPU" },
    { MEASURE_THROTTLED, "throttled" },
    { MEASURE_IO_WAIT, "stalled on I/O" },
    { MEASURE_MEMORY_WAIT, "stalled on memory" },
    { MEASURE_READ_BYTES, "read" },
    { MEASURE_WRITTEN_BYTES, "written" },
    { MEASURE_PEAK_MEMORY, "peak memory" },
    { MEASURE_OOM_KILLS, "OOM kills" },
};

static void add_shares(struct grid *grid, json_object *run, double wait)
{
    json_object *shares = json_member(run, "delayed_by", json_type_array);
    for (size_t i = 0; i < json_length(shares); i++) {
        json_object *share = json_object_array_get_idx(shares, i);
        const char *kind = run_text(share, "kind");
        double seconds;
        if (!json_number(share, "seconds", &seconds) || !(wait > 0) || seconds < SHARE_SHOWN_LEAST * wait)
            continue;
        if (text_equal(kind, "container"))
            grid_cell(grid, "  behind '%s'", run_short_name(share, NEIGHBOUR_ROOM).text);
        else
            grid_cell(grid, text_equal(kind, "self")   ? "  behind its own threads"
                            : text_equal(kind, "host") ? "  behind the host"
                                                       : "  other");
        grid_cell(grid, "%s", figure_span(seconds).text);
        grid_cell(grid, "%.0f%%", MIN(100 * seconds / wait, 100));
    }
}

static void add_ipc(struct grid *grid, struct ipc_trend ipc)
{
    grid_cell(grid, "instructions per cycle");
    grid_cell(grid, "%s", figure_decimal(ipc.now, 2).text);
    if (ipc.earlier_runs > 0)
        grid_cell(grid, "%s %s in %zu earlier run%s of the image",
                  ipc.has_fallen ? "fell from" : "no fall:", figure_decimal(ipc.earlier, 2).text,
                  ipc.earlier_runs, ipc.earlier_runs == 1 ? "" : "s");
    grid_end_row(grid);
}

static void add_figures(json_object *run, struct ipc_trend ipc, struct buffer *out)
{
    AUTO(grid) *grid = grid_new("lrl", 2);
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        AUTO_FREE char *detail = run_measure_detail(run, rows[i].measure);
        double value = 0;
        bool is_known = run_measure(run, rows[i].measure, &value);
        grid_cell(grid, "%s", rows[i].title);
        grid_cell(grid, "%s", is_known ? measure_figure(rows[i].measure, value).text : "unknown");
        grid_rest_of_row(grid, "%s", (is_known ? detail : run_measure_reason(run, rows[i].measure)) ?: "");
        if (rows[i].measure == MEASURE_WAIT)
            add_shares(grid, run, value);
    }
    if (ipc.now > 0)
        add_ipc(grid, ipc);
    grid_render(grid, out);
}

void why_report(json_object *run, struct ipc_trend ipc, size_t width, struct buffer *out)
{
    AUTO_DIAGNOSIS struct diagnosis diagnosis = diagnose(run);
    double elapsed;
    bool has_elapsed = run_measure(run, MEASURE_ELAPSED, &elapsed);

    output_add_line(out, "'%s' (%s)%s%s: %s", run_full_name(run).text, run_text(run, "state"),
                    has_elapsed ? " over " : "", has_elapsed ? figure_span(elapsed).text : "",
                    diagnosis.verdict ?: "no verdict");
    output_add_paragraph(out, 0, width, "%s", diagnosis.summary.data);
    if (!text_equal(run_text(run, "state"), "refused")) {
        buffer_add_char(out, '\n');
        add_figures(run, ipc, out);
    }
    run_report_remarks(run, out);
    buffer_add_char(out, '\n');
    output_add_paragraph(out, 0, width, "Next: %s", diagnosis.next_step.data);
    if (ipc.has_fallen)
        output_add_paragraph(out, 0, width,
                             "Each cycle also does less than before: its work changed, or something competes "
                             "for its cores, caches or memory bandwidth.");
}
