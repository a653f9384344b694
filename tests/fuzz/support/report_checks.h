/* What holds for a profile in each of the forms in which it is shown. */
#pragma once

#include "fuzz.h"
#include "lib/client/profile_format.h"
#include "lib/profile/gzip.h"

/* As a header with no labels leaves it. */
static inline struct profile_report *bare_report(void)
{
    struct profile_report *report = profile_report_new();
    report->runs = report->least_frequency = report->most_frequency = 1;
    report->event = must_strdup("cpu-clock");
    report->labels = json_object_new_object();
    return report;
}

static inline uint64_t folded_weight(const struct buffer *folded)
{
    uint64_t sum = 0;
    for (const char *line = buffer_text(folded), *end; (end = strchr(line, '\n')); line = end + 1) {
        const char *space = memrchr(line, ' ', (size_t)(end - line));
        CHECK(space && *line != '#' && *line != ' ');
        sum += strtoull(space + 1, NULL, 10);
    }
    return sum;
}

static inline size_t count_tags(const struct buffer *page)
{
    size_t count = 0;
    for (const char *at = buffer_text(page); (at = strchr(at, '<')); at++)
        count++;
    return count;
}

static inline size_t tags_of_empty_page(void)
{
    static size_t count;
    if (count == 0) {
        AUTO(profile_report) *empty = bare_report();
        AUTO_BUFFER struct buffer page = { 0 };
        profile_render(empty, PROFILE_HTML, (struct table_options){ .rows = 0 }, &page);
        count = count_tags(&page);
    }
    return count;
}

static inline void check_report(const struct profile_report *report)
{
    AUTO_BUFFER struct buffer table = { 0 }, folded = { 0 }, page = { 0 }, pprof = { 0 }, expanded = { 0 };

    check_warnings(&report->warnings);
    profile_render(report, PROFILE_TOP, (struct table_options){ .rows = 20 }, &table);
    CHECK(is_printable(&table));
    profile_render(report, PROFILE_FOLDED, (struct table_options){ .rows = 0 }, &folded);
    CHECK(is_printable(&folded) && folded_weight(&folded) == profile_weight(report->profile));
    profile_render(report, PROFILE_HTML, (struct table_options){ .rows = 0 }, &page);
    CHECK(is_utf8(page.data, page.length) && count_tags(&page) == tags_of_empty_page());
    profile_render(report, PROFILE_PPROF, (struct table_options){ .rows = 0 }, &pprof);
    CHECK(gzip_expand(pprof.data, pprof.length, SIZE_MAX, &expanded) == 0);
}
