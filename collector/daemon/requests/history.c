#include "daemon/requests/history.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/kernel/steady_clock.h"
#include "lib/model/lookup.h"
#include "lib/model/run_json.h"
#include "lib/text/json_output.h"
#include "storage/history_filter.h"

#define CHUNK (64 * KIB)
#define DEFAULT_LIMIT 100
#define LABEL_FILTERS_MAX 16
#define MET_DAMAGE "runs that did not match their checksums were lost from the history"

struct history_request {
    struct connection *connection;
    struct history_search *search;
    struct history_findings findings;
    bool allows_missing;

    /* For `stat`: the registry's answer, which stands unless the history has a better one. */
    struct history_findings known;
    char *typed;
    struct caller caller;
    const struct history_parts *parts;
    struct running_answer if_running;
};

static void request_free(void *state)
{
    struct history_request *request = state;
    if (request->search)
        history_search_cancel(request->search);
    history_findings_release(&request->findings);
    history_findings_release(&request->known);
    free(request->typed);
    free(request);
}

DEFINE_AUTO(history_request, request_free)

static void put_run(struct buffer *out, const char *json)
{
    json_open_object(out, NULL);
    json_put_string(out, "type", "run");
    json_put_raw(out, "run", json);
    json_close_line(out);
}

static void produce(struct connection *connection, void *state)
{
    struct history_request *request = state;
    struct history_findings *findings = &request->findings;
    struct buffer *out = connection_output(connection);
    if (request->search)
        return;
    if (findings->failure < 0) {
        connection_fail(connection, &findings->error);
        return;
    }

    while (findings->count > 0 && out->length < CHUNK) {
        AUTO_FREE char *run = findings->runs[--findings->count];
        put_run(out, run);
    }
    if (findings->count > 0)
        return;

    struct warnings warnings = { 0 };
    if (findings->is_behind)
        warnings_add(&warnings, HISTORY_IS_BEHIND);
    if (findings->met_damage)
        warnings_add(&warnings, MET_DAMAGE);
    if (findings->is_too_large)
        warnings_add(&warnings, "older runs are left out: an answer has at most %zu MiB",
                     HISTORY_ANSWER_MAX / MIB);
    connection_done(connection, NULL, &warnings);
    warnings_release(&warnings);
}

static bool prefers_known(const struct history_findings *known, const struct history_findings *found)
{
    if (known->count > 0)
        return (found->failure < 0 && found->failure != -ENOTUNIQ) || found->rank >= known->rank;
    return known->failure < 0 && found->failure == -ENOENT && !found->has_suggestion && !found->is_behind;
}

static void on_found(struct history_findings *found, void *userdata)
{
    struct history_request *request = userdata;
    struct history_findings *best = prefers_known(&request->known, found) ? &request->known : found;

    struct error contest;
    if (request->known.count > 0 &&
        history_findings_contest(found, request->typed, request->caller, request->known.record, &contest) < 0)
        best->failure = FAIL(&best->error, -ENOTUNIQ, "%s", contest.text);
    if (best->is_behind && (!request->allows_missing || best->failure < 0))
        best->failure = FAIL(&best->error, -EIO, HISTORY_IS_BEHIND);
    if (found->met_damage && best->failure < 0)
        error_prefix(&best->error, MET_DAMAGE);
    request->search = NULL;

    struct watch *watch = request->if_running.start && best == &request->known && best->failure == 0
                              ? watches_find_serial(request->parts->watches, best->record.serial)
                              : NULL;
    if (watch) {
        best->failure = request->if_running.start(request->connection, request->parts, watch, request->caller,
                                                  request->if_running.duration, &best->error);
        if (best->failure == 0) {
            request_free(request);
            return;
        }
    }
    request->findings = *best;
    *best = (struct history_findings){ 0 };
    /* It waits no longer, so a client that does not read is dropped, and the findings with it. */
    connection_stream(request->connection, (struct reply_stream){ produce, request_free, request, NULL });
    connection_wake(request->connection);
}

/* The search goes on, but nothing is watched after it. */
static void stop(void *state)
{
    struct history_request *request = state;
    request->if_running.duration = 0;
}

/* Takes the request. */
static int search(const struct history_parts *parts, struct history_request *taken,
                  const struct history_query *query, struct error *error)
{
    AUTO(history_request) *request = taken;
    int r = history_feed_and_find(parts->history, query, on_found, request, &request->search, error);
    if (r < 0)
        return r;
    struct connection *connection = request->connection;
    connection_stream(connection, (struct reply_stream){ produce, request_free, MOVE(request), stop });
    return 0;
}

/* A member that gives seconds before now. */
static int read_time(json_object *body, const char *key, uint64_t *ret, struct error *error)
{
    double seconds;
    if (!json_object_object_get(body, key))
        return 0;
    if (!json_number(body, key, &seconds) || !(seconds > 0))
        return FAIL(error, -EBADMSG, "the request's '%s' must be a number of seconds above 0", key);
    uint64_t now = steady_clock_now();
    *ret = seconds < clock_seconds(now) ? now - MIN(now - 1, (uint64_t)(seconds * (double)SECOND)) : 1;
    return 0;
}

static int read_text(const struct request *asked, const char *key, size_t limit, char **ret,
                     struct error *error)
{
    return json_object_object_get(asked->body, key) ? request_text(asked, key, limit, ret, error) : 0;
}

static int read_labels(json_object *body, struct buffer *out, struct error *error)
{
    json_object *labels = json_object_object_get(body, "labels");
    if (!labels)
        return 0;
    bool is_valid = json_object_is_type(labels, json_type_array) && json_length(labels) <= LABEL_FILTERS_MAX;
    json_open_array(out, NULL);
    for (size_t i = 0; is_valid && i < json_length(labels); i++) {
        json_object *label = json_object_array_get_idx(labels, i);
        is_valid = json_object_is_type(label, json_type_string);
        json_put_string(out, NULL, json_object_get_string(label));
    }
    json_close_array(out);
    if (!is_valid || out->length > PROTOCOL_ANNOTATIONS_MAX)
        return FAIL(error, -EBADMSG, "the request's 'labels' must be at most %d strings, of %zu bytes in all",
                    LABEL_FILTERS_MAX, (size_t)PROTOCOL_ANNOTATIONS_MAX);
    return 0;
}

static int read_bounds(json_object *body, struct history_query *query, struct error *error)
{
    uint64_t limit = DEFAULT_LIMIT;
    if (json_object_object_get(body, "limit") &&
        (!json_unsigned(body, "limit", &limit) || limit == 0 || limit > HISTORY_RUNS_MAX))
        return FAIL(error, -EBADMSG, "the request's 'limit' must be a number from 1 to %d", HISTORY_RUNS_MAX);
    query->limit = limit;
    return read_time(body, "since", &query->since, error) ?: read_time(body, "until", &query->until, error);
}

static bool is_asked_for(struct outage outage, const struct history_query *query, uint64_t wall,
                         uint64_t steady)
{
    return (!query->since || outage.until + steady >= query->since + wall) &&
           (!query->until || outage.from + steady <= query->until + wall);
}

/* Outages are on the wall clock, and the query on the steady one. Each may be from before a step, or after.
 */
static void put_outages(const struct outages *outages, const struct history_query *query, struct buffer *out)
{
    for (size_t i = 0; i < outages->count; i++) {
        if (!is_asked_for(outages->items[i], query, 0, 0) &&
            !is_asked_for(outages->items[i], query, clock_wall(), steady_clock_now()))
            continue;
        json_open_object(out, NULL);
        json_put_string(out, "type", "outage");
        json_put_fixed(out, "from", outages->items[i].from / MILLISECOND, 3);
        json_put_fixed(out, "until", outages->items[i].until / MILLISECOND, 3);
        json_close_line(out);
    }
}

int request_runs(struct connection *connection, struct request *asked, void *userdata, struct error *error)
{
    const struct history_parts *parts = userdata;
    bool compares = json_boolean(asked->body, "to_compare");
    struct history_query query = { .caller = asked->caller, .own_first = compares };
    AUTO_FREE char *image = NULL, *name = NULL, *namespace = NULL, *sort = NULL;
    AUTO_BUFFER struct buffer labels = { 0 };
    int r = read_bounds(asked->body, &query, error);
    r = r ?: read_text(asked, "image", PROTOCOL_IMAGE_MAX, &image, error);
    r = r ?: read_text(asked, "name", PROTOCOL_CONTAINER_MAX, &name, error);
    r = r ?: read_text(asked, "namespace", PROTOCOL_NAME_MAX, &namespace, error);
    r = r ?: read_text(asked, "sort", PROTOCOL_NAME_MAX, &sort, error);
    r = r ?: read_labels(asked->body, &labels, error);
    if (r < 0)
        return r;
    if (sort && !history_filter_sorts_by(sort))
        return FAIL(error, -EBADMSG, "the request's 'sort' must name a number of a run, not '%s'", sort);
    query.image = image;
    query.name = name;
    query.namespace = namespace;
    query.sort = sort;
    query.labels = labels.data;
    query.only_failed = json_boolean(asked->body, "failed");
    if (json_boolean(asked->body, "outages"))
        put_outages(parts->outages, &query, connection_output(connection));

    struct history_request *request = NEW(struct history_request);
    request->connection = connection;
    request->allows_missing = !compares;
    return search(parts, request, &query, error);
}

int answer_about_run(struct connection *connection, struct request *asked, const struct history_parts *parts,
                     struct running_answer if_running, struct error *error)
{
    AUTO_FREE char *text = NULL;
    struct run *run = NULL;
    int r = request_text(asked, "container", PROTOCOL_CONTAINER_MAX, &text, error)
                ?: watches_lookup(parts->watches, text, asked->caller, &run, error);
    if (r < 0 && r != -ENOENT)
        return r;

    struct history_findings known = { .failure = r };
    if (run) {
        const struct container *container = run->container;
        AUTO_BUFFER struct buffer json = { 0 };
        watches_refresh(parts->watches, run);
        struct watch *watch = watches_find_serial(parts->watches, run->serial);
        if (watch)
            watch_read_limits(watch);
        run_put_json(run, asked->caller, &json, NULL);

        /* The caller's own id or name never waits for the disk. A mere prefix must not hide a stored name. */
        struct lookup lookup = lookup_start(text, asked->caller);
        known.rank =
            naming_rank(container_match(container, lookup.typed), container->uid == lookup.caller.uid);
        if (known.rank <= naming_rank(MATCH_NAME, true)) {
            if (watch && if_running.start)
                return if_running.start(connection, parts, watch, asked->caller, if_running.duration, error);
            put_run(connection_output(connection), json.data);
            connection_done(connection, NULL, NULL);
            return 0;
        }
        *ARRAY_APPEND(known.runs, known.count) = buffer_take(&json);
        known.record = run_record_ref(run_record_of(run));
    } else {
        known.error = *error;
    }

    struct history_request *request = NEW(struct history_request);
    request->connection = connection;
    request->known = known;
    request->typed = must_strdup(text);
    request->caller = asked->caller;
    request->parts = parts;
    request->if_running = if_running;
    return search(parts, request, &(struct history_query){ .caller = asked->caller, .container = text },
                  error);
}

int request_stat(struct connection *connection, struct request *asked, void *userdata, struct error *error)
{
    return answer_about_run(connection, asked, userdata, (struct running_answer){ 0 }, error);
}
