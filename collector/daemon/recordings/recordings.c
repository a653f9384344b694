/* All recordings: which runs get one, and the worker that they share. */
#include "daemon/recordings/recording_life.h"
#include "daemon/recordings/slice_merger.h"
#include "daemon/recordings/slicing.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"

#define TICK SECOND
#define STALL_MIN (3 * TICK)

static void extend_period(struct recordings *recordings, uint64_t until)
{
    FOREACH_SAFE(recording, &recordings->all, link)
        until = MIN(until, slicing_stored_until(recording));
    slice_store_extend_period(recordings->parts.slices, until);
}

/* The last multiple of the slices' length, or a query's later cut. Going by the second would write as often.
 */
static uint64_t last_cut(struct recordings *recordings)
{
    uint64_t length = recordings->parts.rules.settings->continuous_slice;
    uint64_t progress = sampling_progress(recordings->parts.sampling) + recordings->wall_offset;
    uint64_t cut = progress / length * length;
    FOREACH_SAFE(recording, &recordings->all, link)
        cut = MAX(cut, recording->slicing.last_cut);
    return MIN(cut, progress);
}

/* A collector that stood still for longer than a ring lasted has not profiled the time since that filled. */
static void on_host_loss(uint64_t since, void *userdata)
{
    struct recordings *recordings = userdata;
    struct slice_store *slices = recordings->parts.slices;
    uint64_t now = clock_monotonic();
    if (now < since + STALL_MIN || since < recordings->resumed)
        return;
    recordings->resumed = now;
    FOREACH_SAFE(recording, &recordings->all, link)
        if (is_continuous(recording))
            slicing_cut(recording, since + recordings->wall_offset);
    slice_store_extend_period(slices, since + recordings->wall_offset);
    slice_store_begin_period(slices, slice_store_period(slices).frequency);
}

static int on_tick(sd_event_source *source, UNUSED uint64_t due, void *userdata)
{
    struct recordings *recordings = userdata;
    clock_track_wall_offset(&recordings->wall_offset);
    extend_period(recordings, last_cut(recordings));
    FOREACH_SAFE(recording, &recordings->all, link)
        recording_tick(recording);
    slice_merger_tick(recordings->merger);

    sd_event_source_set_time_relative(source, TICK / MICROSECOND);
    return sd_event_source_set_enabled(source, recordings->continuous_event || recordings->by_id.count > 0
                                                   ? SD_EVENT_ONESHOT
                                                   : SD_EVENT_OFF);
}

static void keep_ticking(struct recordings *recordings)
{
    clock_track_wall_offset(&recordings->wall_offset);
    if (sd_event_source_get_enabled(recordings->tick, NULL) > 0)
        return;
    sd_event_source_set_time_relative(recordings->tick, TICK / MICROSECOND);
    sd_event_source_set_enabled(recordings->tick, SD_EVENT_ONESHOT);
}

static void on_message(const struct message *message, void *userdata)
{
    const struct recordings *recordings = userdata;
    struct recording *recording = table_get_number(&recordings->by_id, message->session);
    if (message->type == WORKER_MERGED)
        slice_merger_take(recordings->merger, message_body(message), message->size);
    else if (recording)
        recording_take_message(recording, message);
}

static void on_worker_lost(uint64_t culprit, void *userdata)
{
    struct recordings *recordings = userdata;
    slice_merger_take(recordings->merger, "", 0);

    FOREACH_SAFE(recording, &recordings->all, link)
        if (recording->has_session)
            recording_resume(recording, culprit);
}

static int start(struct recordings *recordings, const struct watch *watch, enum recording_kind kind,
                 const struct sample_options *options, struct recording **ret, struct error *error)
{
    uint64_t limit = recordings->parts.rules.settings->max_profiles;
    if (recordings->is_stopping)
        return FAIL(error, -ESHUTDOWN, "the collector is stopping");
    if (kind != RECORDING_CONTINUOUS && recordings_count_asked(recordings) >= limit)
        return FAIL(error, -EBUSY, "the collector records its limit of %ju profiles: raise max-profiles",
                    (uintmax_t)limit);
    keep_ticking(recordings);
    return recording_start(recordings, watch, kind, options,
                           kind == RECORDING_ON_DEMAND ? NULL : &watch->root_fd, ret, error);
}

static void refuse(struct run *run, const char *prefix, const struct error *error)
{
    warnings_add(&run->warnings, "%s%s", prefix, error->text);
    log_warning_about(LOG_CONTAINER(run->container), "%s is not profiled: %s", run->container->name,
                      error->text);
}

/* Gives whether it has started. */
static bool start_annotated(struct recordings *recordings, const struct watch *watch, bool is_off_cpu)
{
    struct run *run = watch->run;
    AUTO_SAMPLE_OPTIONS struct sample_options options = { .is_off_cpu = is_off_cpu,
                                                          .asker = run->container->uid };
    struct recording *recording;
    struct error error;
    int r = sample_options_choose(&recordings->parts.rules, NULL, run->config.frequency, &options,
                                  &run->warnings, &error)
                ?: start(recordings, watch, RECORDING_ANNOTATED, &options, &recording, &error);
    if (r < 0)
        refuse(run, is_off_cpu ? "it has no off-CPU profile: " : NOT_PROFILED, &error);
    return r == 0;
}

static void discard(UNUSED const struct observation *observation, UNUSED void *userdata)
{
}

/* Else its part of the host's samples would go to a container around it. The subscription ends with the run.
 */
static void keep_from_outer(const struct recordings *recordings, const struct watch *watch)
{
    struct subscription *subscription;
    struct subscription_options options = { watch->run->container, watch->cgroup_fd, .observe = discard };
    sampler_subscribe(recordings->parts.sampler, &options, &subscription, &(struct error){ 0 });
}

/* An annotated run has slices too, so it needs no continuous profile beside its own. */
static void on_started(struct watch *watch, void *userdata)
{
    struct recordings *recordings = userdata;
    const struct run_config *config = &watch->run->config;
    struct sample_options continuous = { .event = recordings->continuous_event,
                                         .frequency =
                                             slice_store_period(recordings->parts.slices).frequency };
    struct recording *recording;
    struct error error;

    bool is_profiled = config->profile && start_annotated(recordings, watch, false);
    if (continuous.event && (is_profiled || config->declines_profile))
        keep_from_outer(recordings, watch);
    else if (continuous.event &&
             start(recordings, watch, RECORDING_CONTINUOUS, &continuous, &recording, &error) < 0)
        refuse(watch->run, "it has no continuous profile: ", &error);
    if (config->off_cpu)
        start_annotated(recordings, watch, true);
}

int recording_start_on_demand(struct recordings *recordings, const struct watch *watch,
                              const struct sample_options *options, struct recording **ret,
                              struct error *error)
{
    return start(recordings, watch, RECORDING_ON_DEMAND, options, ret, error);
}

struct recording *recordings_next_stored(const struct recordings *recordings,
                                         const struct recording *recording)
{
    struct recording *next = recording ? TAILQ_NEXT(recording, link) : TAILQ_FIRST(&recordings->all);
    while (next && next->kind == RECORDING_ON_DEMAND)
        next = TAILQ_NEXT(next, link);
    return next;
}

static void on_renamed(struct watch *watch, void *userdata)
{
    struct recordings *recordings = userdata;
    FOREACH_SAFE(recording, &recordings->all, link) {
        if (recording->serial == watch->run->serial) {
            container_unref(recording->header.container);
            recording->header.container = container_ref(watch->run->container);
        }
    }
}

void recordings_finish(struct recordings *recordings)
{
    recordings->is_stopping = true;
    recordings->stopped_sampling = clock_wall();
    launcher_continue_worker(recordings->link.launcher);
    FOREACH_SAFE(recording, &recordings->all, link)
        recording_finish(recording);
}

size_t recordings_count(const struct recordings *recordings)
{
    return recordings->by_id.count;
}

size_t recordings_count_asked(const struct recordings *recordings)
{
    return recordings->by_id.count - recordings->continuous_count;
}

struct slice_merger *recordings_merger(const struct recordings *recordings)
{
    return recordings->merger;
}

static int begin_continuous(struct recordings *recordings, struct error *error)
{
    const struct settings *settings = recordings->parts.rules.settings;
    AUTO_SAMPLE_OPTIONS struct sample_options options = { .asker = 0 };
    struct warnings warnings = { 0 };
    int r = sample_options_choose(&recordings->parts.rules, NULL, settings->continuous_frequency, &options,
                                  &warnings, error)
                ?: sampler_sample_host(recordings->parts.sampler, options.event,
                                       (struct sampling_rate){ options.frequency, settings->stack_size, 0 },
                                       on_host_loss, recordings, error);
    if (warnings.count > 0)
        log_warning("continuous-frequency: %s", warnings.texts[0]);
    warnings_release(&warnings);
    if (r < 0)
        return r;
    recordings->continuous_event = MOVE(options.event);
    slice_store_begin_period(recordings->parts.slices, options.frequency);
    keep_ticking(recordings);
    return 0;
}

int recordings_new(struct recordings_parts parts, sd_event *loop, struct launcher *launcher,
                   struct watches *watches, struct recordings **ret, struct error *error)
{
    struct recordings *recordings = *ret = NEW(struct recordings);
    *recordings = (struct recordings){
        .parts = parts,
        .listener = { .started = on_started, .renamed = on_renamed, .userdata = recordings },
        .link = { loop, launcher, on_message, on_worker_lost, recordings, .channel.fd = -1 },
        .merger =
            slice_merger_new(parts.slices, &recordings->link, &parts.rules.settings->continuous_storage),
    };
    TAILQ_INIT(&recordings->all);
    pacer_init(&recordings->pacer);
    watches_listen(watches, &recordings->listener);
    int r = sd_event_add_time(loop, &recordings->tick, CLOCK_MONOTONIC, 0, 0, on_tick, recordings);
    if (r < 0)
        return FAIL(error, r, "cannot make a timer: %m");
    sd_event_source_set_enabled(recordings->tick, SD_EVENT_OFF);
    sd_event_source_set_description(recordings->tick, "recordings");

    /* Containers are counted all the same. */
    struct error failure;
    if (parts.rules.settings->continuous_frequency > 0 && begin_continuous(recordings, &failure) < 0)
        log_error("there are no continuous profiles: %s", failure.text);
    return 0;
}

void recordings_give_up(struct recordings *recordings)
{
    extend_period(recordings, recordings->stopped_sampling);
    recordings->stopped_sampling = 0;
    worker_link_stop(&recordings->link);
    FOREACH_SAFE(recording, &recordings->all, link) {
        if (recording->subscription)
            subscription_cancel(MOVE(recording->subscription));
        profile_header_extend(&recording->header);
        recording_resume(recording, 0);
    }
}

void recordings_free(struct recordings *recordings)
{
    recordings_give_up(recordings);
    slice_merger_free(recordings->merger);
    sd_event_source_disable_unref(recordings->tick);
    event_unref(recordings->continuous_event);
    table_release(&recordings->by_id, NULL);
    free(recordings);
}
