/* The page `/`. */
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/client/diagnosis.h"
#include "lib/client/run_object.h"
#include "lib/protocol/protocol.h"
#include "lib/terminal/figure.h"
#include "lib/text/base64.h"
#include "lib/text/parse.h"
#include "serve/index/overview.h"
#include "serve/pages.h"

#include <index_page_files.h>

#define ROWS_PER_PAGE 100
#define SHORT_ID 12
#define CHART_HEIGHT 100

/* A chart's top is its own peak, but an idle container must not look busy. */
#define CHART_LEAST_CPUS 0.1

static void put_html(struct buffer *out, const char *text)
{
    AUTO_FREE char *printable = text_printable_copy(text);
    for (text = printable; *text; text++) {
        if (strchr("<>&\"'", *text))
            buffer_add_format(out, "&#%d;", *text);
        else
            buffer_add_char(out, *text);
    }
}

static void put_in_url(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr(URL_UNRESERVED ":", *text))
            buffer_add_char(out, *text);
        else
            buffer_add_format(out, "%%%02X", (unsigned char)*text);
    }
}

static void put_times(struct buffer *out, struct times times)
{
    for (int is_end = 0; is_end <= 1; is_end++) {
        uint64_t time = is_end ? times.until : times.since;
        char text[32];
        struct tm parts;
        strftime(text, sizeof text, "%FT%T", gmtime_r(&(time_t){ (time_t)(time / SECOND) }, &parts));
        buffer_add_format(out, "&amp;%s=%s.%03uZ", is_end ? "until" : "since", text,
                          (unsigned)(time % SECOND / MILLISECOND));
    }
}

static uintmax_t owner_of(json_object *run)
{
    uint64_t uid = 0;
    json_unsigned(run, "uid", &uid);
    return uid;
}

/* Relative, so that it holds behind a proxy that adds a prefix. */
static void open_link(struct buffer *out, const char *path, json_object *run)
{
    buffer_add_format(out, "<a href=\".%s?container=" OWNER_PREFIX "%ju:", path, owner_of(run));
    put_in_url(out, run_text(run, "id"));
}

static void put_recording_link(struct buffer *out, const char *path, json_object *run, unsigned seconds,
                               const char *label)
{
    open_link(out, path, run);
    buffer_add_format(out, "&amp;seconds=%u\">%s</a> ", seconds, label);
}

static double step_at(struct times times, json_object *gap, const char *key)
{
    double seconds = 0;
    json_number(gap, key, &seconds);
    double share = (seconds - clock_seconds(times.since)) / clock_seconds(times.until - times.since);
    return CHART_STEPS * MIN(MAX(share, 0.0), 1.0);
}

static void put_chart(struct buffer *out, const struct overview *overview, const struct overview_row *row)
{
    double step = (double)(overview->times.until - overview->times.since) / CHART_STEPS, peak = 0;
    for (size_t i = 0; i < CHART_STEPS; i++)
        peak = MAX(peak, (double)row->weights[i] / step);

    open_link(out, PATH_FLAME_GRAPH, row->run);
    put_times(out, overview->times);
    buffer_add_format(out,
                      "\" class=\"chart\" draggable=\"false\" aria-label=\"Flame graph of this time\">"
                      "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\"><path class=\"missing\" d=\"",
                      CHART_STEPS, CHART_HEIGHT);
    json_object *gaps = json_member(overview->range, "missing", json_type_array);
    for (size_t i = 0; i < json_length(gaps); i++) {
        json_object *gap = json_object_array_get_idx(gaps, i);
        buffer_add_format(out, "M%.2f 0v%dH%.2fV0z", step_at(overview->times, gap, "from"), CHART_HEIGHT,
                          step_at(overview->times, gap, "until"));
    }
    buffer_add_format(out, "\"/><path class=\"cpu\" d=\"M0 %d", CHART_HEIGHT);
    for (size_t i = 0; i < CHART_STEPS; i++) {
        int height = (int)(CHART_HEIGHT * (double)row->weights[i] / step / MAX(peak, CHART_LEAST_CPUS));
        buffer_add_format(out, "V%dh1", CHART_HEIGHT - MAX(height, row->weights[i] > 0 ? 3 : 0));
    }
    buffer_add_format(out, "V%dz\"/><rect height=\"%d\"/></svg></a><td class=\"number\">%s", CHART_HEIGHT,
                      CHART_HEIGHT, figure_decimal(peak, 2).text);
}

static void put_verdict(struct buffer *out, json_object *run)
{
    AUTO_DIAGNOSIS struct diagnosis diagnosis = diagnose(run);
    const char *mark;

    buffer_add_format(out, "<td><details><summary>%s</summary><p>", diagnosis.verdict ?: "no verdict");
    put_html(out, buffer_text(&diagnosis.summary));
    buffer_add_text(out, "<p>");
    put_html(out, buffer_text(&diagnosis.next_step));
    buffer_add_text(out, "</details><small>");
    for (size_t i = 0; (mark = run_list_item(run, "quality", i)); i++) {
        buffer_add_text(out, i > 0 ? ", " : "");
        put_html(out, mark);
    }
    buffer_add_text(out, "</small>");
}

static void put_row(struct buffer *out, const struct overview *overview, const struct overview_row *row)
{
    json_object *run = row->run;
    const char *id = run_text(run, "id");
    AUTO_FREE char *short_id = text_valid_copy(id, strlen(id), SHORT_ID);
    double seconds;

    buffer_add_text(out, "<tr><td class=\"text\"><b>");
    put_html(out, run_full_name(run).text);
    buffer_add_text(out, "</b><small>");
    put_html(out, short_id);
    buffer_add_format(out, ", uid %ju</small><td class=\"text\">", owner_of(run));
    put_html(out, run_text(run, "image"));
    buffer_add_text(out, "<td class=\"state\">");
    put_html(out, run_text(run, "state"));
    if (json_number(run, "ended", &seconds))
        buffer_add_format(out, "<small>%s</small>", figure_short_time(seconds).text);
    put_verdict(out, run);
    buffer_add_format(out, "<td class=\"number\">%s<td>",
                      json_number(run, "cpu_seconds", &seconds) ? figure_decimal(seconds, 2).text : "");
    if (row->weight > 0)
        put_chart(out, overview, row);
    else
        buffer_add_text(out, "<small>no samples</small><td>");
    buffer_add_text(out, "<td class=\"record\">");
    if (row->is_running) {
        put_recording_link(out, PATH_FLAME_GRAPH, run, 2, "2 s");
        put_recording_link(out, PATH_FLAME_GRAPH, run, 10, "10 s");
        put_recording_link(out, PATH_PPROF, run, 10, "pprof");
    }
    buffer_add_char(out, '\n');
}

static void put_head(struct buffer *out)
{
    buffer_add_text(out, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                         "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                         "img-src data:; base-uri 'none'; form-action 'self'; style-src 'sha256-");
    base64_add(out, index_css_sha256, sizeof index_css_sha256);
    buffer_add_text(out, "'; script-src 'sha256-");
    base64_add(out, index_js_sha256, sizeof index_js_sha256);
    buffer_add_format(out,
                      "'\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                      "<link rel=\"icon\" href=\"data:,\">\n<title>ociperf</title>\n<style>%s</style>\n"
                      "<script type=\"module\">%s</script>\n<h1>Containers</h1>\n",
                      index_css, index_js);
}

static void put_form(struct buffer *out, const struct exchange *exchange)
{
    static const char *const fields[][3] = { { "filter", "Name, image or id", "" },
                                             { "since", "Since", "1h" },
                                             { "until", "Until", "now" } };
    buffer_add_text(out, "<form action=\"./\">");
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        buffer_add_format(out, "<label>%s <input name=\"%s\" placeholder=\"%s\" value=\"", fields[i][1],
                          fields[i][0], fields[i][2]);
        put_html(out, exchange_parameter(exchange, fields[i][0]) ?: "");
        buffer_add_text(out, "\"></label> ");
    }
    buffer_add_text(out, "<button>Show</button></form>\n");
}

/* The time is fixed, so that the rows keep their order from page to page. */
static void put_page_link(struct buffer *out, const struct overview *overview, uint64_t page,
                          const char *label)
{
    buffer_add_format(out, " <a href=\"./?page=%ju&amp;filter=", (uintmax_t)page);
    put_in_url(out, overview->filter);
    put_times(out, overview->times);
    buffer_add_format(out, "\">%s</a>", label);
}

static void put_rows(struct buffer *out, const struct overview *overview, uint64_t page)
{
    page = MIN(page, (overview->count - 1) / ROWS_PER_PAGE + 1);
    size_t first = (size_t)(page - 1) * ROWS_PER_PAGE, end = MIN(first + ROWS_PER_PAGE, overview->count);

    buffer_add_format(out, "<nav>%zu to %zu of %zu", first + 1, end, overview->count);
    if (first > 0)
        put_page_link(out, overview, page - 1, "Previous");
    if (end < overview->count)
        put_page_link(out, overview, page + 1, "Next");
    buffer_add_format(
        out,
        "</nav>\n<table>\n<tr><th>Name<th>Image<th>State<th>Verdict"
        "<th class=\"number\">CPU seconds<th>CPU over this time"
        "<th class=\"number\">Most CPUs over %s<th>Record now\n",
        figure_span(clock_seconds(overview->times.until - overview->times.since) / CHART_STEPS).text);
    for (size_t i = first; i < end; i++)
        put_row(out, overview, overview->rows[i]);
    buffer_add_text(out, "</table>\n");
}

unsigned page_index(struct exchange *exchange)
{
    AUTO_OVERVIEW struct overview overview = { .filter = exchange_parameter(exchange, "filter") ?: "" };
    const char *page_text = exchange_parameter(exchange, "page");
    struct buffer *out = &exchange->body;
    uint64_t now = clock_wall(), page = 1, frequency = 0;
    struct error error;

    if (page_text && parse_number(page_text, 1, UINT32_MAX, &page, &error) < 0)
        return exchange_fail(exchange, MHD_HTTP_BAD_REQUEST, "page: %s", error.text);
    if (times_read(exchange, now, &overview.times) != MHD_HTTP_OK)
        return MHD_HTTP_BAD_REQUEST;
    overview.times.until = overview.times.until ?: now;
    overview.times.since = overview.times.since ?: MAX(overview.times.until, HOUR + MICROSECOND) - HOUR;
    if (overview_fetch(&overview, exchange, now, &error) < 0)
        return exchange_fail(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", error.text);
    if (json_unsigned(overview.range, "frequency", &frequency) && frequency == 0)
        warnings_add(&overview.warnings,
                     "Only annotated containers have charts for this time. To profile all, "
                     "set continuous-frequency = 19 in the collector.");

    put_head(out);
    put_form(out, exchange);
    buffer_add_format(
        out,
        "<p>From %s to %s. Drag across a chart for that range's flame graph, or click it for the "
        "whole time's. Grey time was not recorded. The verdict and the CPU seconds are of the "
        "whole run.</p>\n",
        figure_time(clock_seconds(overview.times.since)).text,
        figure_time(clock_seconds(overview.times.until)).text);
    for (size_t i = 0; i < overview.warnings.count; i++) {
        buffer_add_text(out, "<p class=\"warning\">");
        put_html(out, overview.warnings.texts[i]);
        buffer_add_text(out, "</p>\n");
    }
    if (overview.count > 0)
        put_rows(out, &overview, page);
    else
        buffer_add_format(out, "<p>No %scontainer ran in this time.</p>\n", *overview.filter ? "such " : "");
    buffer_add_text(out, "<p>For scrapers: <a href=\"metrics\">metrics</a> and "
                         "<a href=\"targets\">targets</a>.</p>\n<output hidden></output>\n</html>\n");
    return MHD_HTTP_OK;
}
