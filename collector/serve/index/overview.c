#include "serve/index/overview.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/client/run_object.h"
#include "lib/protocol/protocol.h"
#include "lib/text/json_output.h"

static char *key_of(json_object *object)
{
    uint64_t uid = 0;
    json_unsigned(object, "uid", &uid);
    return must_format("%ju %s", (uintmax_t)uid, run_text(object, "id"));
}

static bool is_wanted(const struct overview *overview, json_object *run)
{
    return strcasestr(run_full_name(run).text, overview->filter) ||
           strcasestr(run_text(run, "image"), overview->filter) ||
           text_after(run_text(run, "id"), overview->filter);
}

static int take_run(json_object *item, void *context, UNUSED struct error *error)
{
    struct overview *overview = context;
    json_object *run = json_member(item, "run", json_type_object);
    double started = 0, ended;
    overview->taken += run != NULL;
    json_number(run, "started", &started);
    if (!run || started > clock_seconds(overview->times.until) || !is_wanted(overview, run) ||
        (json_number(run, "ended", &ended) && ended < clock_seconds(overview->times.since)))
        return 0;

    AUTO_FREE char *key = key_of(run);
    struct overview_row *row = table_get(&overview->by_key, key, strlen(key));
    if (!row) {
        row = *ARRAY_APPEND(overview->rows, overview->count) = NEW(struct overview_row);
        table_put(&overview->by_key, key, strlen(key), row);
    }
    if (started >= row->started) {
        json_object_put(row->run);
        row->run = json_object_get(run);
        row->started = started;
        row->is_running = text_equal(run_text(run, "state"), "running");
    }
    return 0;
}

static void fetch_ended(struct overview *overview, const struct exchange *exchange, uint64_t earliest_age,
                        uint64_t latest_age, const char *when)
{
    AUTO_BUFFER struct buffer request = { 0 };
    struct error error;

    protocol_open_request(&request, "runs");
    json_put_unsigned(&request, "limit", ENDED_RUNS_MAX);
    json_put_seconds(&request, "since", earliest_age);
    if (latest_age > 0)
        json_put_seconds(&request, "until", latest_age);
    overview->taken = 0;
    if (exchange_ask(exchange, &request, 0, take_run, overview, &error) < 0)
        warnings_add(&overview->warnings, "Ended containers are missing: %s", error.text);
    else if (overview->taken >= ENDED_RUNS_MAX)
        warnings_add(&overview->warnings,
                     "Of the runs that ended %s this time, only the latest %d were searched.", when,
                     ENDED_RUNS_MAX);
}

static int take_weights(json_object *item, void *context, UNUSED struct error *error)
{
    struct overview *overview = context;
    const char *type = run_text(item, "type");
    if (text_equal(type, "warning"))
        warnings_add(&overview->warnings, "%s", run_text(item, "text"));
    if (text_equal(type, "range") && !overview->range)
        overview->range = json_object_get(item);

    AUTO_FREE char *key = key_of(item);
    struct overview_row *row = table_get(&overview->by_key, key, strlen(key));
    json_object *weights = json_member(item, "weights", json_type_array);
    for (size_t i = 0; row && i < MIN(json_length(weights), CHART_STEPS); i++) {
        uint64_t weight = json_object_get_uint64(json_object_array_get_idx(weights, i));
        row->weights[i] += weight;
        row->weight += weight;
    }
    return 0;
}

static void fetch_weights(struct overview *overview, const struct exchange *exchange)
{
    AUTO_BUFFER struct buffer request = { 0 };
    struct error error;

    protocol_open_request(&request, "profile");
    json_put_boolean(&request, "all", true);
    json_put_unsigned(&request, "steps", CHART_STEPS);
    times_put(&request, overview->times);
    if (exchange_ask(exchange, &request, 0, take_weights, overview, &error) < 0)
        warnings_add(&overview->warnings, "There are no charts: %s", error.text);
}

static int compare_rows(const void *left, const void *right)
{
    const struct overview_row *a = *(struct overview_row *const *)left,
                              *b = *(struct overview_row *const *)right;
    return (b->is_running - a->is_running) ?: (b->weight > a->weight) - (b->weight < a->weight)
                                           ?: (b->started > a->started) - (b->started < a->started);
}

int overview_fetch(struct overview *overview, const struct exchange *exchange, uint64_t now,
                   struct error *error)
{
    AUTO_BUFFER struct buffer request = { 0 };
    protocol_open_request(&request, "list");
    json_put_boolean(&request, "all", true);
    int r = exchange_ask(exchange, &request, 0, take_run, overview, error);
    if (r < 0)
        return r;

    /* Apart, so that the runs that ended later cannot crowd out those of that time. */
    uint64_t end_age = now - overview->times.until;
    fetch_ended(overview, exchange, now - overview->times.since, end_age, "in");
    if (end_age > 0)
        fetch_ended(overview, exchange, end_age + SECOND, 0, "after");
    fetch_weights(overview, exchange);
    if (overview->count > 0)
        qsort(overview->rows, overview->count, sizeof(struct overview_row *), compare_rows);
    return 0;
}

void overview_release(struct overview *overview)
{
    for (size_t i = 0; i < overview->count; i++) {
        json_object_put(overview->rows[i]->run);
        free(overview->rows[i]);
    }
    free(overview->rows);
    json_object_put(overview->range);
    table_release(&overview->by_key, NULL);
    warnings_release(&overview->warnings);
}
