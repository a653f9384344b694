#include "daemon/requests/profile.h"

#include "daemon/requests/profile_slices.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/model/lookup.h"
#include "lib/model/run_json.h"
#include "lib/text/base64.h"
#include "lib/text/json_output.h"

#define DEFAULT_DURATION (10 * SECOND)
#define CHUNK (96 * KIB)

#define HOW_TO_PROFILE "start it with the annotation io.ociperf.profile=cpu, or give a duration while it runs"

struct profile_request {
    const struct profile_parts *uses;
    struct connection *connection;
    struct claim place;
    struct sample_options options;
    bool records;
    sd_event_source *timer;

    struct recording_waiter **waiters;
    size_t waiter_count;
    struct profile_search *search;
    struct slice_query times; /* what the request says of it */
    bool is_timed;
    struct slice_reply *slices;
    bool has_answer;
    struct history_search *run_search;
    char *typed; /* these two are kept for after that search */
    struct caller caller;
    size_t awaited;
    struct run_record known; /* another owner's run that the registry has for `typed` */
    bool is_ambiguous;
    bool is_cut_short;            /* the store failed after its first page */
    struct error failure;         /* why the store had none */
    struct warnings run_warnings; /* for then: a profile has them in its header */

    struct profile_part **parts;
    size_t part_count;
    size_t next_part;
    size_t next_byte;
};

static void request_free(void *state)
{
    struct profile_request *request = state;
    for (size_t i = 0; i < request->waiter_count; i++) {
        recording_stop_waiting(request->waiters[i]);
        free(request->waiters[i]);
    }
    for (size_t i = request->next_part; i < request->part_count; i++)
        profile_part_unref(request->parts[i]);
    if (request->slices)
        slice_reply_free(request->slices);
    if (request->search)
        profile_search_cancel(request->search);
    sampling_remove_client(request->uses->sampling, &request->place);
    if (request->run_search)
        history_search_cancel(request->run_search);
    free(request->typed);
    warnings_release(&request->run_warnings);
    sd_event_source_disable_unref(request->timer);
    sample_options_release(&request->options);
    container_unref(request->known.container);
    free(request->waiters);
    free(request->parts);
    free(request);
}

DEFINE_AUTO(profile_request, request_free)

static void put_chunk(struct profile_request *request, struct buffer *out)
{
    struct profile_part *part = request->parts[request->next_part];
    if (request->next_byte == 0) {
        json_open_object(out, NULL);
        json_put_string(out, "type", "profile");
        json_put_raw(out, "profile", part->header);
        json_close_line(out);
    }
    size_t size = MIN(CHUNK, part->data.length - request->next_byte);
    if (size > 0) {
        buffer_add_text(out, "{\"type\":\"data\",\"base64\":\"");
        base64_add(out, part->data.data + request->next_byte, size);
        buffer_add_text(out, "\"}\n");
    }
    request->next_byte += size;
    if (request->next_byte == part->data.length) {
        profile_part_unref(part);
        request->next_part++;
        request->next_byte = 0;
        request->has_answer = true;
    }
}

static void fail(struct profile_request *request)
{
    for (size_t i = 0; i < request->run_warnings.count && !request->is_ambiguous; i++)
        connection_warn(request->connection, request->run_warnings.texts[i]);
    connection_fail(request->connection, &request->failure);
}

/* Gives false if the reply has failed. */
static bool take_slice(struct profile_request *request)
{
    struct profile_part *part = slice_reply_next(request->slices);
    request->part_count = request->next_part = 0;
    free(MOVE(request->parts));
    if (part)
        *ARRAY_APPEND(request->parts, request->part_count) = part;
    if (part || !slice_reply_is_over(request->slices))
        return true;

    int r = slice_reply_close(request->slices, &request->failure);
    slice_reply_free(MOVE(request->slices));
    request->has_answer |= r == 0;
    if (r == -EIO && request->has_answer && !request->is_timed)
        connection_warn(request->connection, request->failure.text);
    return r != -EIO || !request->is_timed;
}

static void produce(struct connection *connection, void *state)
{
    struct profile_request *request = state;
    if (request->run_search)
        return;
    struct buffer *out = connection_output(connection);
    bool is_sound = !request->is_ambiguous && !request->is_cut_short;
    for (size_t start = out->length; is_sound && out->length < start + CHUNK;) {
        if (request->next_part == request->part_count && request->slices)
            is_sound = take_slice(request);
        if (request->next_part == request->part_count)
            break;
        put_chunk(request, out);
    }
    if (request->search && request->next_part == request->part_count)
        profile_search_continue(request->search);

    bool is_over = request->next_part == request->part_count && request->awaited == 0 && !request->slices;
    if (!is_sound || (is_over && !request->has_answer))
        fail(request);
    else if (is_over)
        connection_done(connection, NULL, NULL);
}

static void on_recorded(struct profile_part *part, void *userdata)
{
    struct profile_request *request = userdata;
    *ARRAY_APPEND(request->parts, request->part_count) = profile_part_ref(part);
    request->awaited--;
    connection_wake(request->connection);
}

static void on_found(const struct profile_findings *findings, void *userdata)
{
    struct profile_request *request = userdata;
    for (size_t i = 0; i < findings->count; i++)
        *ARRAY_APPEND(request->parts, request->part_count) = profile_part_ref(findings->parts[i]);
    connection_wake(request->connection);
    if (findings->unread_count > 0)
        return;

    request->is_cut_short = findings->failure < 0 && findings->has_read_any;
    if (findings->failure < 0 && findings->failure != -ENOENT && !request->is_ambiguous &&
        (!request->is_timed || request->is_cut_short)) {
        request->failure = findings->error;
        if (request->waiter_count > 0)
            connection_warn(request->connection, findings->error.text);
    }
    if (findings->left_out > 0) {
        AUTO_FREE char *text = must_format(
            "%zu stored profiles are left out: they are damaged, were just removed, or are past the limit of "
            "%d profiles or %zu MiB",
            findings->left_out, FOUND_PROFILES_MAX, FOUND_BYTES_MAX / MIB);
        connection_warn(request->connection, text);
    }
    request->search = NULL;
    request->awaited--;
}

static void await_recording(struct profile_request *request, struct recording *recording)
{
    struct recording_waiter *waiter = NEW(struct recording_waiter);
    *waiter =
        (struct recording_waiter){ .done = on_recorded, .userdata = request, .until_end = request->records };
    *ARRAY_APPEND(request->waiters, request->waiter_count) = waiter;
    request->awaited++;
    recording_wait(recording, waiter);
}

static const char *hint_at_continuous(const struct profile_request *request)
{
    return request->uses->rules.settings->continuous_frequency > 0
               ? ""
               : "; set continuous-frequency = 19 in the collector to profile every container all the time";
}

static void await_store(struct profile_request *request, const struct profile_query *query)
{
    if (request->options.is_off_cpu) { /* none is stored whole */
        connection_wake(request->connection);
        return;
    }
    request->awaited++;
    request->search = profile_store_find(request->uses->store, query, on_found, request);
}

/* Without a time it gives only continuous ones, as an annotated run is stored whole too. */
static void await_slices(struct profile_request *request, const struct profile_query *query,
                         const struct run_record *run)
{
    struct slice_query wanted = request->times;
    wanted.caller = query->caller;
    wanted.image = (char *)query->image;
    wanted.limit = query->limit;
    wanted.outages = *request->uses->outages;
    wanted.kinds = request->options.is_off_cpu
                       ? 1U << SLICE_OFF_CPU
                       : 1U << SLICE_CONTINUOUS | (request->is_timed ? 1U << SLICE_ANNOTATED : 0);
    if (run) {
        wanted.container = run->container;
        wanted.by_name = request->is_timed &&
                         container_match(run->container,
                                         lookup_start(query->container, query->caller).typed) == MATCH_NAME;
        wanted.lived_from = run->started;
        wanted.lived_until =
            run->state == RUN_RUNNING ? 0 : run->started + (run->steady_ended - run->steady_started);
        wanted.from = request->is_timed ? wanted.from : run->started;
    }
    if (run && request->is_timed)
        error_format(&request->failure,
                     "%s has no samples from that time: it did not run, was idle or was not profiled then, "
                     "or its slices have gone%s",
                     run->container->name, hint_at_continuous(request));
    if (request->options.is_off_cpu)
        error_format(
            &request->failure,
            "no such off-CPU profile is stored%s: it takes the annotation io.ociperf.profile=off-cpu, "
            "or a duration while the container runs",
            request->is_timed ? " of that time" : "");
    request->slices =
        slice_reply_new(request->uses->recordings, request->uses->slices, request->connection, &wanted);
}

static void await_stored_run(struct profile_request *request, struct profile_query *query,
                             const struct run *run)
{
    query->container = run->container->id;
    query->started = run->started / MICROSECOND;
    await_store(request, query);
}

/* Words the failure for an ended run, in case the store has neither its profile nor a better cause. */
static void prepare_failure(struct profile_request *request, const char *run_json)
{
    AUTO_JSON json_object *run = NULL;
    if (json_parse(run_json, strlen(run_json), json_type_object, &run, &request->failure) < 0)
        return;
    json_object *warnings = json_member(run, "warnings", json_type_array);
    const char *name = json_string(run, "name") ?: "", *refusal = json_string(run, "error");
    for (size_t i = 0; i < json_length(warnings); i++) {
        const char *text = json_object_get_string(json_object_array_get_idx(warnings, i)) ?: "";
        if (text_after(text, NOT_PROFILED))
            refusal = text_after(text, NOT_PROFILED);
        else
            warnings_add(&request->run_warnings, "%s", text);
    }
    if (refusal)
        error_format(&request->failure, "%s was not profiled: %s", name, refusal);
    else if (json_boolean(run, "profiled"))
        error_format(&request->failure,
                     "%s was profiled, but its profile is gone: newer ones have taken its room (see "
                     "profile-storage), or the collector ended before it could store it (see its log)",
                     name);
    else
        error_format(&request->failure, "%s has ended, and no profile of it is stored: " HOW_TO_PROFILE,
                     name);
}

/* No owner's run stands in for the past one of another, or of the caller, that the text also means. */
static int check_owner(struct profile_request *request, const struct history_findings *findings)
{
    const struct container *known = request->known.container;
    if (!known)
        return FAIL(&request->failure, -ENOTUNIQ, "%s", findings->error.text);
    if (findings->count > 0 && findings->rank <= naming_rank(MATCH_NAME, true))
        return FAIL(&request->failure, -ENOTUNIQ,
                    "'%.64s' matches containers of several users; give one of these: " OWNER_PREFIX
                    "%u:%.64s, " OWNER_PREFIX "%u:%.64s",
                    request->typed, request->caller.uid, findings->record.container->id, known->uid,
                    known->id);
    return history_findings_contest(findings, request->typed, request->caller, request->known,
                                    &request->failure);
}

/* Gives whether the run's profile is still being made, as it may be after the run has left the registry. */
static bool await_unfinished(struct profile_request *request, const struct run_record *run)
{
    if (request->is_timed || request->options.is_off_cpu)
        return false;
    for (struct recording *each = NULL; (each = recordings_next_stored(request->uses->recordings, each));) {
        const struct container *container = recording_container(each);
        if (recording_slice_kind(each) == SLICE_ANNOTATED && container->uid == run->container->uid &&
            recording_run_started(each) / MICROSECOND == run->started / MICROSECOND &&
            text_equal(container->id, run->container->id)) {
            await_recording(request, each);
            return true;
        }
    }
    return false;
}

/* The history knows which run a name means, even if only an earlier one has a profile. */
static void on_run_found(struct history_findings *findings, void *userdata)
{
    struct profile_request *request = userdata;
    struct profile_query query = { .caller = request->caller,
                                   .container = request->typed,
                                   .from = request->times.from,
                                   .until = request->times.until };
    request->run_search = NULL;
    request->awaited--;

    if (request->known.container || findings->is_contested) {
        request->is_ambiguous = check_owner(request, findings) < 0;
        connection_wake(request->connection);
        return;
    }
    if (findings->count > 0 && !findings->is_behind) {
        prepare_failure(request, findings->runs[0]);
        await_unfinished(request, &findings->record);
        await_slices(request, &query, &findings->record);
        connection_wake(request->connection);
        query.container = findings->record.container->id;
        query.started = findings->record.started / MICROSECOND;
    } else if (findings->has_suggestion) {
        request->failure = findings->error;
    }
    await_store(request, &query);
}

static int await_history(struct profile_request *request, const struct profile_query *query,
                         struct error *error)
{
    request->typed = must_strdup(query->container);
    request->caller = query->caller;
    request->awaited++;
    struct history_query wanted = { .caller = query->caller, .container = query->container };
    return history_feed_and_find(request->uses->history, &wanted, on_run_found, request, &request->run_search,
                                 error);
}

static void stop_recording(void *state)
{
    const struct profile_request *request = state;
    for (size_t i = 0; i < request->waiter_count && request->records; i++)
        if (request->waiters[i]->recording)
            recording_finish(request->waiters[i]->recording);
}

static int on_duration(UNUSED sd_event_source *source, UNUSED uint64_t now, void *userdata)
{
    stop_recording(userdata);
    return 0;
}

static int record(struct profile_request *request, const struct watch *watch, struct error *error)
{
    struct recording *recording;
    int r = recording_start_on_demand(request->uses->recordings, watch, &request->options, &recording, error);
    if (r < 0) {
        error_prefix(error, "%s is not profiled", watch->run->container->name);
        return r;
    }
    request->records = true;
    await_recording(request, recording);
    return 0;
}

static int start_timer(struct profile_request *request, struct error *error)
{
    uint64_t duration = request->options.duration ?: DEFAULT_DURATION;
    int r = sd_event_add_time_relative(request->uses->loop, &request->timer, CLOCK_MONOTONIC,
                                       duration / MICROSECOND, 1, on_duration, request);
    if (r < 0)
        return FAIL(error, r, "cannot start the recording's timer: %m");
    sd_event_source_set_description(request->timer, "profile-duration");

    struct buffer *out = connection_output(request->connection);
    json_open_object(out, NULL);
    json_put_string(out, "type", "recording");
    json_put_seconds(out, "duration", duration);
    json_close_line(out);
    return 0;
}

static int gather_container(struct profile_request *request, struct profile_query *query, bool wants_new,
                            struct error *error)
{
    const struct profile_parts *uses = request->uses;
    struct watch *watch;
    if (wants_new)
        return watches_lookup_running(uses->watches, query->container, query->caller, &watch, error)
                   ?: record(request, watch, error);

    struct run *run;
    int r = watches_lookup(uses->watches, query->container, query->caller, &run, error);
    if (r == -ENOENT) {
        request->failure = *error;
        return await_history(request, query, error);
    }
    if (r < 0)
        return r;
    if (run->container->uid != lookup_start(query->container, query->caller).caller.uid) {
        request->known = run_record_ref(run_record_of(run));
        r = await_history(request, query, error);
        if (r < 0)
            return r;
    }

    struct run_record record = run_record_of(run);
    if (request->options.is_off_cpu && !request->is_timed && !run->config.off_cpu && run->state != RUN_ENDED)
        return gather_container(request, query, true, error);
    if (request->is_timed || request->options.is_off_cpu) {
        await_slices(request, query, &record);
        await_stored_run(request, query, run);
        return 0;
    }
    if (await_unfinished(request, &record)) {
        if (run->is_resumed)
            await_stored_run(request, query, run);
        return 0;
    }
    if (run->state != RUN_ENDED)
        return gather_container(request, query, true, error);

    AUTO_BUFFER struct buffer json = { 0 };
    run_put_json(run, query->caller, &json, NULL);
    prepare_failure(request, json.data);
    await_slices(request, query, &record);
    await_stored_run(request, query, run);
    return 0;
}

static bool is_of_image(const struct container *container, const struct profile_query *query)
{
    return naming_is_image(container->image, container->image_id, query->image) &&
           caller_sees(query->caller, container->uid);
}

static void await_image(struct profile_request *request, struct profile_query query)
{
    AUTO_FREE struct recording **recordings = NULL;
    size_t count = 0;
    for (struct recording *each = NULL; (each = recordings_next_stored(request->uses->recordings, each));)
        if (!request->is_timed && !request->options.is_off_cpu &&
            recording_slice_kind(each) == SLICE_ANNOTATED && is_of_image(recording_container(each), &query))
            *ARRAY_APPEND(recordings, count) = each;

    AUTO_FREE uint64_t *running = NULL;
    for (size_t i = query.limit > 0 ? count - MIN(count, query.limit) : 0; i < count; i++) {
        *ARRAY_APPEND(running, query.running_count) = recording_run_started(recordings[i]) / MICROSECOND;
        await_recording(request, recordings[i]);
    }
    query.running = running;
    error_format(&request->failure, "no container of the image '%.256s'%s has a profile%s", query.image,
                 naming_scope(query.caller),
                 request->is_timed ? " from that time: give an earlier --since"
                                   : ": " HOW_TO_PROFILE
                                     ". For one that had it, `ociperf profile NAME` tells why not");
    await_slices(request, &query, NULL);
    await_store(request, &query);
}

static int gather_image(struct profile_request *request, struct profile_query *query, bool wants_new,
                        struct error *error)
{
    const struct profile_parts *uses = request->uses;
    if (!wants_new) {
        await_image(request, *query);
        return 0;
    }

    int r = 0;
    FOREACH_WATCH(watch, uses->watches)
        if (r == 0 && is_of_image(watch->run->container, query))
            r = record(request, watch, error);
    if (r == 0 && !request->records)
        return FAIL(error, -ESRCH,
                    "no container of the image '%.256s'%s is running; `ociperf ls` lists those that are",
                    query->image, naming_scope(query->caller));
    return r;
}

static int gather_all(struct profile_request *request, const struct profile_query *query)
{
    error_format(&request->failure, "no container%s has a profile from that time%s",
                 naming_scope(query->caller), hint_at_continuous(request));
    await_slices(request, query, NULL);
    return 0;
}

static bool has_member(json_object *body, const char *key)
{
    return json_object_object_get(body, key);
}

static int read_time(json_object *body, const char *key, uint64_t *ret, struct error *error)
{
    if (has_member(body, key) && !(json_time(body, key, ret) && *ret > 0 && *ret < INT64_MAX / 2))
        return FAIL(error, -EBADMSG, "the request's '%s' must be seconds since the epoch", key);
    return 0;
}

static int read_choice(struct profile_request *request, json_object *body, bool wants_new,
                       struct profile_query *query, struct error *error)
{
    struct slice_query *times = &request->times;
    uint64_t limit = 0;
    times->follows = has_member(body, "cursor");
    times->until = UINT64_MAX;
    request->is_timed = has_member(body, "from") || has_member(body, "until") || times->follows ||
                        (!query->container && !query->image);
    if (wants_new && (request->is_timed || has_member(body, "limit")))
        return FAIL(error, -EBADMSG, "the request asks both for a new recording and for earlier ones");
    if (has_member(body, "limit") &&
        (!query->image || !json_unsigned(body, "limit", &limit) || limit == 0 || limit > FOUND_PROFILES_MAX))
        return FAIL(error, -EBADMSG, "the request's 'limit' is for an image, and a number from 1 to %d",
                    FOUND_PROFILES_MAX);
    if (times->follows &&
        (query->container || query->image || !json_unsigned(body, "cursor", &times->cursor)))
        return FAIL(error, -EBADMSG,
                    "the request's 'cursor' goes with 'all', and is that of an earlier reply");

    int r = read_time(body, "from", &times->from, error) ?: read_time(body, "until", &times->until, error);
    if (r == 0 && times->from >= MIN(times->until, clock_wall()))
        return FAIL(error, -EBADMSG, "the request's 'from' must be in the past, and before its 'until'");
    uint64_t steps = 0;
    if (r == 0 && has_member(body, "steps") &&
        (query->container || query->image || times->follows || !times->from ||
         !json_unsigned(body, "steps", &steps) || steps == 0 || steps > STEPS_MAX))
        return FAIL(error, -EBADMSG,
                    "the request's 'steps' goes with 'all' and 'from', and is a number from 1 to %d",
                    STEPS_MAX);
    times->steps = steps;
    query->limit = limit;
    query->from = times->from;
    query->until = times->until;
    return r;
}

static int gather(struct profile_request *request, const struct request *asked, struct error *error)
{
    json_object *body = asked->body;
    bool by_image = has_member(body, "image"), of_all = json_boolean(body, "all");
    bool wants_new = request->options.duration || has_member(body, "frequency") || has_member(body, "event");
    if (by_image + of_all + has_member(body, "container") > 1)
        return FAIL(error, -EBADMSG, "the request has several of 'container', 'image' and 'all': give one");

    AUTO_FREE char *text = NULL;
    int r =
        of_all ? 0 : request_text(asked, by_image ? "image" : "container", PROTOCOL_IMAGE_MAX, &text, error);
    if (r < 0)
        return r;

    struct profile_query query = { .caller = asked->caller };
    *(by_image ? &query.image : &query.container) = text;
    r = read_choice(request, body, wants_new, &query, error);
    if (r == 0)
        r = of_all ? gather_all(request, &query)
                   : (by_image ? gather_image : gather_container)(request, &query, wants_new, error);
    return r == 0 && request->records ? start_timer(request, error) : r;
}

int request_profile(struct connection *connection, struct request *asked, void *userdata, struct error *error)
{
    const struct profile_parts *uses = userdata;
    AUTO(profile_request) *request = NEW(struct profile_request);
    request->uses = uses;
    request->connection = connection;
    request->options.is_off_cpu = json_boolean(asked->body, "off_cpu");

    int r = sampling_add_client(uses->sampling, asked->caller.uid, &request->place, error);
    if (r == 0)
        r = sample_options_read(&uses->rules, asked, connection, &request->options, error)
                ?: gather(request, asked, error);
    if (r < 0)
        return r;
    connection_stream(connection,
                      (struct reply_stream){ produce, request_free, MOVE(request), stop_recording });
    connection_wake(connection);
    return 0;
}
