#include "lib/client/profile_gather.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/protocol/profile_part.h"
#include "lib/terminal/figure.h"
#include "lib/text/base64.h"

#define EVENTS_MAX 8

struct profile_gather {
    struct profile_report *reports[EVENTS_MAX]; /* one for each event; the last may have no run yet */
    size_t report_count;

    json_object *header; /* of the run whose stacks are arriving */
    struct buffer stacks;
    bool stacks_are_bad;
    bool keeps_containers;
    json_object *range;
    struct warnings warnings; /* the collector's */

    size_t unread_runs;
    struct error first_failure;
};

struct profile_gather *profile_gather_new(void)
{
    return NEW(struct profile_gather);
}

void profile_gather_free(struct profile_gather *gather)
{
    for (size_t i = 0; i < gather->report_count; i++)
        profile_report_free(gather->reports[i]);
    json_object_put(gather->header);
    json_object_put(gather->range);
    buffer_release(&gather->stacks);
    warnings_release(&gather->warnings);
    free(gather);
}

void profile_gather_keep_containers(struct profile_gather *gather)
{
    gather->keeps_containers = true;
}

static int merge_run(struct profile_gather *gather, struct error *error)
{
    if (gather->stacks_are_bad)
        return FAIL(error, -EBADMSG, "its stacks are not base64, or take more than %zu MiB",
                    PROFILE_DATA_MAX / MIB);

    size_t at = 0;
    while (at < gather->report_count && !profile_report_takes(gather->reports[at], gather->header))
        at++;
    if (at == EVENTS_MAX)
        return FAIL(error, -E2BIG, "the runs sampled more than %d different events", EVENTS_MAX);
    if (at == gather->report_count)
        gather->reports[gather->report_count++] = profile_report_new();
    gather->reports[at]->keeps_containers = gather->keeps_containers;
    return profile_report_merge(gather->reports[at], gather->header, &gather->stacks, error);
}

static void end_run(struct profile_gather *gather)
{
    struct error error;
    if (gather->header && merge_run(gather, &error) < 0 && gather->unread_runs++ == 0) {
        json_object *container = json_member(gather->header, "container", json_type_object);
        error_format(&gather->first_failure, "the profile of '%s' cannot be read: %s",
                     json_string(container, "name") ?: "", error.text);
    }
    json_object_put(MOVE(gather->header));
    buffer_truncate(&gather->stacks, 0);
    gather->stacks_are_bad = false;
}

void profile_gather_take(struct profile_gather *gather, json_object *item)
{
    const char *type = json_string(item, "type") ?: "";
    if (text_equal(type, "profile")) {
        end_run(gather);
        gather->header = json_object_get(json_member(item, "profile", json_type_object) ?: item);
    } else if (text_equal(type, "range") && !gather->range) {
        gather->range = json_object_get(item);
    } else if (text_equal(type, "warning")) {
        warnings_add(&gather->warnings, "%s", json_string(item, "text") ?: "");
    } else if (text_equal(type, "data") && !gather->stacks_are_bad) {
        const char *text = json_string(item, "base64");
        gather->stacks_are_bad = !text || base64_decode(&gather->stacks, text, strlen(text)) < 0 ||
                                 gather->stacks.length > PROFILE_DATA_MAX;
    }
}

static uint64_t time_in(json_object *object, const char *key)
{
    uint64_t time = 0;
    json_time(object, key, &time);
    return time;
}

static const char *cause_text(const char *cause)
{
    if (text_equal(cause, "removed"))
        return "older slices, at least of one image, have gone to keep within continuous-storage";
    if (text_equal(cause, "merged"))
        return "slices were merged before they were pulled";
    return "no collector was profiling every container, or its slices are gone";
}

static void apply_range(json_object *range, struct profile_report *report, struct warnings *warnings)
{
    json_object *gaps = json_member(range, "missing", json_type_array);
    uint64_t first_slice = report->from ?: UINT64_MAX;
    report->is_range = true;
    report->has_running |= json_boolean(range, "running");
    report->from = MIN(report->from ?: UINT64_MAX, time_in(range, "from"));
    report->until = MAX(MAX(report->until, time_in(range, "until")), report->from);
    report->sampled_time = report->until - report->from;
    json_unsigned(range, "cursor", &report->cursor);

    for (size_t i = 0; i < json_length(gaps); i++) {
        json_object *gap = json_object_array_get_idx(gaps, i);
        uint64_t from = time_in(gap, "from"), until = MAX(from, time_in(gap, "until"));

        /* Slices go image by image, so others may cover that time. */
        uint64_t end =
            text_equal(json_string(gap, "cause") ?: "", "removed") ? MIN(until, first_slice) : until;
        profile_report_leave_out(report, from, end);
        warnings_add(warnings, "%s from %s are missing: %s", figure_span(clock_seconds(until - from)).text,
                     figure_time(clock_seconds(from)).text, cause_text(json_string(gap, "cause") ?: ""));
    }
}

/* Of a range in which all were idle. */
static struct profile_report *empty_report(const struct profile_gather *gather)
{
    struct profile_report *report = profile_report_new();
    json_unsigned(gather->range, "frequency", &report->least_frequency);
    report->most_frequency = report->least_frequency = MAX(report->least_frequency, 1);
    report->event = must_strdup("cpu-clock");
    report->weighs_time = true;
    report->labels = json_object_new_object();
    report->keeps_containers = gather->keeps_containers;
    return report;
}

/* These go first, as a list of warnings has its limit. */
static void name_left_out(const struct profile_gather *gather, struct profile_report *kept)
{
    struct warnings warnings = { 0 };
    for (size_t i = 0; i < gather->warnings.count; i++)
        warnings_add(&warnings, "%s", gather->warnings.texts[i]);
    if (gather->range)
        apply_range(gather->range, kept, &warnings);
    for (size_t i = 0; i < gather->report_count; i++) {
        const struct profile_report *other = gather->reports[i];
        if (other && other->runs > 0)
            warnings_add(&warnings,
                         "left out %zu earlier run%s that sampled %s, which does not add up with %s",
                         other->runs, other->runs == 1 ? "" : "s", other->event, kept->event);
    }
    if (gather->unread_runs > 0)
        warnings_add(&warnings, "left out %zu run%s: %s", gather->unread_runs,
                     gather->unread_runs == 1 ? "" : "s", gather->first_failure.text);
    for (size_t i = 0; i < kept->warnings.count; i++)
        warnings_add(&warnings, "%s", kept->warnings.texts[i]);
    warnings_release(&kept->warnings);
    kept->warnings = warnings;
}

int profile_gather_finish(struct profile_gather *gather, struct profile_report **ret, struct error *error)
{
    end_run(gather);

    struct profile_report **latest = NULL;
    for (size_t i = 0; i < gather->report_count; i++)
        if (gather->reports[i]->runs > 0 && (!latest || gather->reports[i]->until > (*latest)->until))
            latest = &gather->reports[i];
    if (!latest && gather->unread_runs > 0)
        return FAIL(error, -EBADMSG, "%s", gather->first_failure.text);
    if (!latest && !gather->range)
        return FAIL(error, -ENODATA, "the collector sent no profile: see its log");

    *ret = latest ? MOVE(*latest) : empty_report(gather);
    name_left_out(gather, *ret);
    return 0;
}
