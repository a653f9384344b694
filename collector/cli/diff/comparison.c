#include "cli/diff/comparison.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/client/median.h"
#include "lib/client/run_object.h"
#include "lib/text/near_matches.h"

/* In percent. As doubles, 1.05 is a little more than 5% above 1. */
#define ROUNDING_ERROR 1e-10

const char *const side_names[SIDE_COUNT] = { "before", "after" };
const char *const verdict_names[VERDICT_COUNT] = { NULL, "pass", "over", "unknown" };

void comparison_release(struct comparison *comparison)
{
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        reply_release(&comparison->sides[i].reply);
        free(comparison->sides[i].image_ids);
    }
    for (size_t i = 0; i < comparison->pairing_count; i++) {
        struct pairing *pairing = &comparison->pairings[i];
        free(pairing->sides[BEFORE].runs);
        free(pairing->sides[AFTER].runs);
        free(pairing->metrics);
        warnings_release(&pairing->flaws);
    }
    free(comparison->pairings);
    warnings_release(&comparison->notes);
}

static struct metric *find_metric(const struct pairing *pairing, const char *name)
{
    for (size_t i = 0; i < pairing->metric_count; i++)
        if (text_equal(pairing->metrics[i].name, name))
            return &pairing->metrics[i];
    return NULL;
}

/* Every pairing gets it, so that no command escapes a gate by not counting its event. */
static void add_metric(struct comparison *comparison, const char *name, enum measure measure)
{
    if (find_metric(comparison->pairings, name))
        return;
    for (size_t i = 0; i < comparison->pairing_count; i++) {
        struct pairing *pairing = &comparison->pairings[i];
        *ARRAY_APPEND(pairing->metrics, pairing->metric_count) =
            (struct metric){ .name = name, .measure = measure };
    }
}

static void add_events(struct comparison *comparison, json_object *run)
{
    json_object *events = json_member(run, "events", json_type_object);
    if (!events)
        return;
    json_object_object_foreach(events, name, event) {
        if (event)
            add_metric(comparison, name, MEASURE_COUNT);
    }
}

static void add_image_id(struct side *side, const char *id)
{
    for (size_t i = 0; i < side->image_id_count; i++)
        if (text_equal(side->image_ids[i], id))
            return;
    *ARRAY_APPEND(side->image_ids, side->image_id_count) = id;
}

static void judge_exit(struct comparison *comparison, struct pairing *pairing, json_object *run)
{
    const char *reason = run_reason(run, "exit");
    struct shown_exit ending;
    if (run_exit_of(run, &ending) && ending.has_failed)
        warnings_add(&pairing->flaws, "%.128s failed, with exit code %u%s%.16s", run_full_name(run).text,
                     ending.code, ending.signal ? " from signal " : "", ending.signal ?: "");
    else if (unknown_reason_of(reason) != UNKNOWN_NOT_MEASURED)
        warnings_add(&comparison->notes, "a run may have failed, since its exit is unknown: %s", reason);
}

static void judge_run(struct comparison *comparison, struct pairing *pairing, json_object *run)
{
    struct full_name full = run_full_name(run);
    const char *mark, *name = full.text;
    if (text_equal(run_text(run, "state"), "refused"))
        warnings_add(&pairing->flaws, "%.128s was not counted: %s", name, run_text(run, "error"));
    else if (!text_equal(run_text(run, "state"), "ended"))
        warnings_add(&pairing->flaws, "%.128s is still running, so its numbers are not final", name);
    else
        judge_exit(comparison, pairing, run);

    for (size_t i = 0; (mark = run_list_item(run, "quality", i)); i++) {
        if (text_equal(mark, "multiplexed"))
            warnings_add(&comparison->notes, "%s: %s", mark, quality_meaning(mark));
        else if (!text_equal(mark, "lost-samples"))
            warnings_add(&pairing->flaws, "%.128s is marked %s: %s", name, mark, quality_meaning(mark));
    }
}

static void survey_side(struct comparison *comparison, size_t which)
{
    struct side *side = &comparison->sides[which];
    for (size_t i = 0; i < comparison->pairing_count; i++) {
        struct pairing *pairing = &comparison->pairings[i];
        for (size_t j = 0; j < pairing->sides[which].count; j++) {
            json_object *run = pairing->sides[which].runs[j];
            add_events(comparison, run);
            judge_run(comparison, pairing, run);
            if (json_string(run, "image_id"))
                add_image_id(side, json_string(run, "image_id"));
        }
    }
    if (side->image_id_count < 2)
        return;

    AUTO_BUFFER struct buffer ids = { 0 };
    for (size_t i = 0; i < side->image_id_count; i++)
        buffer_add_format(&ids, " %.12s", text_after(side->image_ids[i], "sha256:") ?: side->image_ids[i]);
    warnings_add(&comparison->notes,
                 "%.128s covers %zu image ids; for one alone, give image:ID with one of%s", side->typed,
                 side->image_id_count, ids.data);
}

/* A service is always stopped. A job that is, as at a timeout, has not done the same work as the others. */
static void judge_stops(struct pairing *pairing)
{
    json_object *stopped = NULL;
    bool has_finished = false;
    for (const struct selection *side = pairing->sides; side < pairing->sides + SIDE_COUNT; side++) {
        for (size_t i = 0; i < side->count; i++) {
            struct shown_exit ending;
            if (!run_exit_of(side->runs[i], &ending) || ending.has_failed)
                continue;
            stopped = ending.was_stopped ? side->runs[i] : stopped;
            has_finished |= !ending.was_stopped;
        }
    }
    if (stopped && has_finished)
        warnings_add(&pairing->flaws, "%.128s was stopped, while other runs ended by themselves",
                     run_full_name(stopped).text);
}

static void note_common_runs(struct comparison *comparison)
{
    const struct reply *before = &comparison->sides[BEFORE].reply, *after = &comparison->sides[AFTER].reply;
    size_t common = 0;

    for (size_t i = 0; i < before->count; i++)
        for (size_t j = 0; j < after->count; j++)
            common += text_equal(before->runs[i].text, after->runs[j].text);
    if (common > 0)
        warnings_add(
            &comparison->notes,
            "%zu run%s on both sides, which can hide a change: name sides that have no run in common", common,
            common == 1 ? " is" : "s are");
}

/* NULL, or why it is unknown. */
static const char *read_value(json_object *run, const struct metric *metric, double *ret)
{
    if (metric->measure < MEASURE_COUNT) {
        const char *reason = run_measure_reason(run, metric->measure) ?: "a run's CPU time was not measured";
        return run_measure(run, metric->measure, ret) ? NULL : reason;
    }
    json_object *event = run_event(run, metric->name);
    if (json_number(event, "value", ret))
        return NULL;
    return json_string(event, "error") ?: "a run did not count this event";
}

static struct spread spread_of(const struct selection *selection, const struct metric *metric)
{
    size_t count = selection->count;
    AUTO_FREE double *values = NEW_ARRAY(double, count);
    for (size_t i = 0; i < count; i++) {
        const char *unknown = read_value(selection->runs[i], metric, &values[i]);
        if (unknown)
            return (struct spread){ .unknown = unknown };
    }
    double median = median_by_sorting(values, count);
    return (struct spread){
        .median = median,
        .least = values[0],
        .most = values[count - 1],
    };
}

void comparison_make(struct comparison *comparison)
{
    for (enum measure i = 0; i < MEASURE_COUNT; i++)
        if (!measure_specs[i].is_limit)
            add_metric(comparison, measure_specs[i].name, i);
    for (size_t side = 0; side < SIDE_COUNT; side++)
        survey_side(comparison, side);
    note_common_runs(comparison);
    for (size_t i = 0; i < comparison->pairing_count; i++) {
        struct pairing *pairing = &comparison->pairings[i];
        judge_stops(pairing);
        for (size_t j = 0; j < pairing->metric_count; j++)
            for (size_t side = 0; side < SIDE_COUNT; side++)
                pairing->metrics[j].sides[side] = spread_of(&pairing->sides[side], &pairing->metrics[j]);
    }
}

bool metric_change(const struct metric *metric, double *ret_percent)
{
    const struct spread *before = &metric->sides[BEFORE], *after = &metric->sides[AFTER];
    if (before->unknown || after->unknown || (before->median == 0 && after->median > 0))
        return false;
    *ret_percent = before->median == 0 ? 0 : (after->median - before->median) * 100 / before->median;
    return true;
}

static int fail_unknown(const struct pairing *pairing, const char *name, struct error *error)
{
    struct near_matches near = { .word = name, .or_containing = true };
    AUTO_BUFFER struct buffer all = { 0 };
    for (size_t i = 0; i < pairing->metric_count; i++) {
        near_matches_consider(&near, pairing->metrics[i].name);
        buffer_add_format(&all, "%s%s", i > 0 ? ", " : "they have ", pairing->metrics[i].name);
    }
    AUTO_FREE char *question = near_matches_question(&near);
    return FAIL(error, -ENOENT, "these runs have no metric '%.160s'; %s", name, question ?: all.data);
}

static const char *proper_name(const char *typed)
{
    enum measure measure;
    return measure_find(typed, &measure) ? measure_specs[measure].name : typed;
}

static void gate(struct pairing *pairing, struct metric *metric, double percent)
{
    double change;
    metric->threshold = metric->verdict == VERDICT_NOT_GATED ? percent : MIN(percent, metric->threshold);
    if (metric->sides[BEFORE].unknown || metric->sides[AFTER].unknown || pairing->flaws.count > 0)
        metric->verdict = VERDICT_UNKNOWN;
    else if (metric_change(metric, &change) && change <= metric->threshold + ROUNDING_ERROR)
        metric->verdict = VERDICT_PASS;
    else
        metric->verdict = VERDICT_OVER;
    pairing->verdict = MAX(pairing->verdict, metric->verdict);
}

int comparison_gate(struct comparison *comparison, const char *name, double percent, struct error *error)
{
    for (size_t i = 0; i < comparison->pairing_count; i++) {
        struct pairing *pairing = &comparison->pairings[i];
        struct metric *metric = find_metric(pairing, proper_name(name));
        if (!metric)
            return fail_unknown(pairing, name, error);
        gate(pairing, metric, percent);
        comparison->verdict = MAX(comparison->verdict, pairing->verdict);
    }
    return 0;
}
