#include "daemon/profiling/readers.h"

#include "daemon/profiling/mappings.h"
#include "exporters/sample_json.h"
#include "exporters/sample_perf.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/loop/priorities.h"
#include "lib/loop/slices.h"
#include "lib/text/json_output.h"

#define NAMED_MAX 256
#define LATENCY (50 * MILLISECOND)

/* Past this, lines are dropped. Only reports of losses still pile up, and twice as much ends the reply. */
#define QUEUE_MAX (4 * MIB)

/* One container, as one reader follows it. */
struct follow {
    struct reader *reader;
    uint64_t serial;
    struct subscription *subscription; /* NULL while it waits for its turn */
    struct claim descriptors;
    struct sample_context context;
    struct sample_perf perf; /* these two are for perf's format */
    struct mappings *mappings;
    bool introduced; /* all that existed before is told */
    uint64_t lost_samples;
    uint64_t lost_records;
    TAILQ_ENTRY(follow) link;
};

struct readers {
    struct readers_parts parts;
    struct watch_listener listener;
    TAILQ_HEAD(, reader) all;
};

struct reader {
    struct readers *readers;
    struct connection *connection;
    struct caller caller;
    struct claim place;
    struct sample_options options;
    bool wants_perf;
    size_t openers;
    bool follows_all;
    bool ready;
    bool finishing;
    bool closed;
    bool has_losses; /* that it was not told of yet */
    bool was_throttled;
    uint64_t wall_offset;
    TAILQ_HEAD(, follow) follows; /* those that are not introduced come first */
    sd_event_source *introducing;
    sd_event_source *timer;
    TAILQ_ENTRY(reader) link;
};

static void follow_free(struct follow *follow)
{
    TAILQ_REMOVE(&follow->reader->follows, follow, link);
    if (follow->subscription)
        subscription_cancel(follow->subscription);
    if (follow->mappings)
        mappings_free(follow->mappings);
    sample_perf_release(&follow->perf);
    claim_release(&follow->descriptors);
    free(follow->context.container);
    free(follow);
}

static void reader_free(void *state)
{
    struct reader *reader = state;
    struct readers *readers = reader->readers;
    FOREACH_SAFE(follow, &reader->follows, link)
        follow_free(follow);
    sd_event_source_disable_unref(reader->introducing);
    sd_event_source_disable_unref(reader->timer);
    sample_options_release(&reader->options);
    sampler_unhold(readers->parts.sampler);
    TAILQ_REMOVE(&readers->all, reader, link);
    sampling_remove_client(readers->parts.sampling, &reader->place);
    free(reader);
}

static struct buffer *output(const struct reader *reader)
{
    connection_wake(reader->connection);
    return connection_output(reader->connection);
}

/* `error` is NULL for a good end. The connection frees the reader once all is sent. */
static void close_reply(struct reader *reader, const struct error *error)
{
    if (reader->closed)
        return;
    reader->closed = reader->finishing = true;
    FOREACH_SAFE(follow, &reader->follows, link)
        follow_free(follow);
    if (error)
        connection_fail(reader->connection, error);
    else
        connection_done(reader->connection, NULL, NULL);
    connection_wake(reader->connection);
}

static void close_if_over(struct reader *reader)
{
    struct error error;
    if (connection_output(reader->connection)->length > 2 * QUEUE_MAX) {
        error_format(&error,
                     "the stream was not read for too long: read it faster, or follow fewer containers");
        close_reply(reader, &error);
    } else if (TAILQ_EMPTY(&reader->follows) &&
               (reader->finishing || (reader->ready && !reader->follows_all))) {
        close_reply(reader, NULL);
    }
}

static void note_loss(struct follow *follow, uint64_t samples, uint64_t records)
{
    follow->lost_samples += samples;
    follow->lost_records += records;
    follow->reader->has_losses = true;
    if (follow->mappings && (records > 0 || samples == 0))
        mappings_forget(follow->mappings);
    sampling_note_lost(follow->reader->readers->parts.sampling, follow->serial, samples);
    connection_wake(follow->reader->connection);
}

static void report_loss(struct follow *follow)
{
    if (follow->lost_samples + follow->lost_records == 0)
        return;
    struct buffer *out = output(follow->reader);
    sample_json_put_loss(&follow->context, follow->lost_samples, follow->lost_records, out);
    if (follow->mappings)
        sample_perf_put_loss(&follow->perf, follow->lost_samples, follow->lost_records, out);
    follow->lost_samples = follow->lost_records = 0;
}

static void on_drained(UNUSED struct connection *connection, void *state)
{
    struct reader *reader = state;
    if (reader->has_losses)
        FOREACH_SAFE(follow, &reader->follows, link)
            report_loss(follow);
    reader->has_losses = false;
    /* The containers that it still had to introduce may all have ended by now. */
    if (!reader->ready || (TAILQ_FIRST(&reader->follows) && !TAILQ_FIRST(&reader->follows)->introduced))
        sd_event_source_set_enabled(reader->introducing, SD_EVENT_ON);
}

static void show_record(struct follow *follow, const struct observation *observation)
{
    struct reader *reader = follow->reader;
    enum record_type type = observation->record->type;

    if (type == RECORD_THROTTLE && !reader->was_throttled) {
        reader->was_throttled = true;
        connection_warn(reader->connection, "the kernel throttled the sampling, so fewer samples were taken: "
                                            "lower the frequency");
    }
    if (!(follow->mappings ? sample_perf_shows(type) : sample_json_shows(type)))
        return;
    if (connection_output(reader->connection)->length >= QUEUE_MAX) {
        note_loss(follow, type == RECORD_SAMPLE, type != RECORD_SAMPLE);
        return;
    }
    report_loss(follow);
    clock_track_wall_offset(&reader->wall_offset);
    if (!follow->mappings)
        sample_json_put_record(&follow->context, observation, output(reader));
    else if (!mappings_take(follow->mappings, observation->record))
        sample_perf_put_record(&follow->perf, observation, output(reader));
}

static void end_follow(struct follow *follow)
{
    struct reader *reader = follow->reader;
    report_loss(follow);
    follow_free(follow);
    close_if_over(reader);
}

static void observe_mappings(const struct observation *observation, void *userdata)
{
    struct follow *follow = userdata;
    if (observation->type == OBSERVED_END)
        end_follow(follow);
    else if (connection_output(follow->reader->connection)->length >= QUEUE_MAX + QUEUE_MAX / 2)
        note_loss(follow, 0, 1);
    else
        sample_perf_put_record(&follow->perf, observation, output(follow->reader));
}

static void observe(const struct observation *observation, void *userdata)
{
    struct follow *follow = userdata;

    if (observation->type == OBSERVED_RECORD) {
        show_record(follow, observation);
    } else if (observation->type == OBSERVED_LOSS) {
        note_loss(follow, observation->lost_samples, observation->lost_records);
    } else {
        follow->subscription = NULL;
        if (follow->mappings && follow->introduced)
            mappings_finish(follow->mappings);
        else
            end_follow(follow);
    }
}

static void reader_finish(void *state)
{
    struct reader *reader = state;
    reader->finishing = true;
    FOREACH_SAFE(follow, &reader->follows, link) {
        if (follow->subscription)
            subscription_finish(follow->subscription);
        else if (!follow->introduced) /* else it waits for its last mappings */
            follow_free(follow);
    }
    close_if_over(reader);
}

static int prepare_perf(struct follow *follow, const struct container *container, struct error *error)
{
    struct reader *reader = follow->reader;
    const struct readers_parts *parts = &reader->readers->parts;
    follow->perf = (struct sample_perf){ .cgroup_id = container->cgroup_id,
                                         .shows_kernel_addresses = follow->context.shows_kernel_addresses };
    follow->mappings = mappings_new((struct mappings_parts){
        parts->loop, parts->launcher, parts->watches, parts->sampling, follow->serial, &reader->openers,
        !reader->follows_all, observe_mappings, follow });
    return follow->mappings ? 0 : FAIL(error, -ENOMEM, "cannot follow its mappings: %m");
}

/* Gives false, with the follow gone, if the container has ended or cannot be sampled. */
static bool subscribe(struct follow *follow)
{
    struct reader *reader = follow->reader;
    const struct watch *watch = watches_find_serial(reader->readers->parts.watches, follow->serial);
    if (!watch) {
        follow_free(follow);
        return false;
    }

    struct container *container = watch->run->container;
    follow->context = (struct sample_context){ sample_json_container(container), reader->options.event->name,
                                               &reader->wall_offset, reader->caller.uid == 0 };
    struct subscription_options options = {
        container,
        watch->cgroup_fd,
        reader->options.event,
        { .frequency = reader->options.frequency },
        LATENCY,
        observe,
        follow,
    };
    struct error error;
    if ((!reader->wants_perf || prepare_perf(follow, container, &error) == 0) &&
        sampling_subscribe(reader->readers->parts.sampling, reader->caller.uid, &options,
                           &follow->descriptors, &follow->subscription, &error) == 0) {
        if (reader->ready)
            subscription_start(follow->subscription);
        return true;
    }

    follow_free(follow);
    error_prefix(&error, "%s is not sampled", container->name);
    if (reader->follows_all)
        connection_warn(reader->connection, error.text);
    else
        close_reply(reader, &error);
    close_if_over(reader);
    return false;
}

static void introduce(struct follow *follow, uint64_t deadline)
{
    if ((!follow->subscription && !subscribe(follow)) ||
        !subscription_synthesize(follow->subscription, deadline))
        return;
    follow->introduced = true;
    TAILQ_REMOVE(&follow->reader->follows, follow, link);
    TAILQ_INSERT_TAIL(&follow->reader->follows, follow, link);
}

static int on_duration(UNUSED sd_event_source *source, UNUSED uint64_t now, void *userdata)
{
    reader_finish(userdata);
    return 0;
}

static void become_ready(struct reader *reader)
{
    reader->ready = true;
    FOREACH_SAFE(follow, &reader->follows, link)
        if (follow->subscription)
            subscription_start(follow->subscription);
    buffer_add_text(output(reader), "{\"type\":\"ready\"}\n");
    if (reader->options.duration)
        sd_event_source_set_time(reader->timer, (clock_monotonic() + reader->options.duration) / MICROSECOND);
}

static int on_introducing(sd_event_source *source, UNUSED uint64_t due, void *userdata)
{
    struct reader *reader = userdata;
    struct follow *first = TAILQ_FIRST(&reader->follows);
    if (first && !first->introduced) {
        if (connection_output(reader->connection)->length >= QUEUE_MAX / 2) /* until it is drained */
            return sd_event_source_set_enabled(source, SD_EVENT_OFF);
        introduce(first, clock_monotonic() + LOOP_SLICE);
        return 0;
    }
    if (!reader->ready && !reader->closed)
        become_ready(reader);
    close_if_over(reader);
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static struct follow *add_follow(struct reader *reader, const struct run *run)
{
    struct follow *follow = NEW(struct follow);
    follow->reader = reader;
    follow->serial = run->serial;
    TAILQ_INSERT_HEAD(&reader->follows, follow, link);
    return follow;
}

/* Those that follow all containers sample a new one before its hook is answered. */
static void on_started(struct watch *watch, void *userdata)
{
    struct readers *readers = userdata;
    FOREACH_SAFE(reader, &readers->all, link) {
        if (reader->follows_all && !reader->finishing &&
            caller_sees(reader->caller, watch->run->container->uid)) {
            introduce(add_follow(reader, watch->run), 0);
            sd_event_source_set_enabled(reader->introducing, SD_EVENT_ON);
        }
    }
}

static void on_renamed(struct watch *watch, void *userdata)
{
    struct readers *readers = userdata;
    FOREACH_SAFE(reader, &readers->all, link) {
        FOREACH_SAFE(follow, &reader->follows, link) {
            if (follow->serial == watch->run->serial && follow->context.container) {
                free(follow->context.container);
                follow->context.container = sample_json_container(watch->run->container);
            }
        }
    }
}

struct readers *readers_new(struct readers_parts parts)
{
    struct readers *readers = NEW(struct readers);
    *readers =
        (struct readers){ parts,
                          .listener = { .started = on_started, .renamed = on_renamed, .userdata = readers } };
    TAILQ_INIT(&readers->all);
    watches_listen(parts.watches, &readers->listener);
    return readers;
}

void readers_free(struct readers *readers)
{
    free(readers);
}

void readers_finish(struct readers *readers)
{
    FOREACH_SAFE(reader, &readers->all, link)
        reader_finish(reader);
}

static bool is_followed(const struct reader *reader, const struct run *run)
{
    FOREACH_SAFE(follow, &reader->follows, link)
        if (follow->serial == run->serial)
            return true;
    return false;
}

static int choose_containers(struct reader *reader, const struct request *request, struct error *error)
{
    json_object *names = json_object_object_get(request->body, "containers");
    bool valid = !names || (json_object_is_type(names, json_type_array) && json_length(names) <= NAMED_MAX);
    for (size_t i = 0; i < json_length(names) && valid; i++)
        valid = json_object_get_string_len(json_object_array_get_idx(names, i)) > 0;
    if (!valid)
        return FAIL(error, -EBADMSG, "the request's 'containers' must be a list of at most %d names",
                    NAMED_MAX);

    for (size_t i = 0; i < json_length(names); i++) {
        const char *name = json_object_get_string(json_object_array_get_idx(names, i));
        struct watch *watch;
        int r = watches_lookup_running(reader->readers->parts.watches, name, request->caller, &watch, error);
        if (r < 0)
            return r;
        if (!is_followed(reader, watch->run))
            add_follow(reader, watch->run);
    }

    reader->follows_all = json_length(names) == 0;
    if (reader->follows_all)
        FOREACH_WATCH(watch, reader->readers->parts.watches)
            if (caller_sees(reader->caller, watch->run->container->uid))
                add_follow(reader, watch->run);
    return 0;
}

static int choose_format(struct reader *reader, const struct request *request, struct error *error)
{
    reader->wants_perf = text_equal(json_string(request->body, "format") ?: "", "perf");
    if (!reader->wants_perf && json_object_object_get(request->body, "format"))
        return FAIL(error, -EBADMSG, "the request's 'format' must be \"perf\", or absent");
    return 0;
}

static int create_sources(struct reader *reader, struct error *error)
{
    sd_event *loop = reader->readers->parts.loop;
    int r = slices_add(loop, &reader->introducing, on_introducing, reader);
    if (r >= 0)
        r = sd_event_add_time(loop, &reader->timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_duration, reader);
    if (r < 0)
        return FAIL(error, r, "cannot start the stream: %m");
    sd_event_source_set_description(reader->introducing, "synthesis");
    sd_event_source_set_description(reader->timer, "reader-duration");
    return sd_event_source_set_enabled(reader->introducing, SD_EVENT_ON);
}

DEFINE_AUTO(reader, reader_free)

int readers_add(struct connection *connection, struct request *request, void *userdata, struct error *error)
{
    struct readers *readers = userdata;
    struct claim place = { 0 };
    int r = sampling_add_client(readers->parts.sampling, request->caller.uid, &place, error)
                ?: sampler_hold(readers->parts.sampler, error);
    if (r < 0) {
        sampling_remove_client(readers->parts.sampling, &place);
        return r;
    }

    AUTO(reader) *reader = NEW(struct reader);
    *reader = (struct reader){ readers, connection, request->caller, place, .options.prefers_cycles = true };
    TAILQ_INIT(&reader->follows);
    TAILQ_INSERT_TAIL(&readers->all, reader, link);

    r = sample_options_read(&readers->parts.rules, request, connection, &reader->options, error);
    if (r == 0)
        r = choose_format(reader, request, error) ?: choose_containers(reader, request, error) ?: create_sources(reader, error);
    if (r == 0 && reader->wants_perf)
        sample_perf_put_event(reader->options.event, reader->options.frequency,
                              connection_output(connection));
    if (r == 0)
        connection_stream(connection,
                          (struct reply_stream){ on_drained, reader_free, MOVE(reader), reader_finish });
    return r;
}
