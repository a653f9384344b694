#include "daemon/recordings/recording_life.h"

#include "daemon/recordings/forwarding.h"
#include "daemon/recordings/sleepers.h"
#include "daemon/recordings/slicing.h"
#include "daemon/recordings/worker_session.h"
#include "lib/base/memory.h"

#include <fcntl.h>

/* An interpreter's frames begin only once its mapping has been read from the ring. */
#define LATENCY (25 * MILLISECOND)

/* A crash of the collector loses at most this much more than one of the worker. */
#define STORING_PAUSE (20 * SECOND)

/* A continuous one gives up its session after this long without a sample. */
#define SESSION_IDLE_TIME (30 * SECOND)

/* For so long after a sample, the worker may be waiting to hear what happened next. */
#define PROGRESS_TIME (3 * SECOND)

/* A profile ends early after so many failures of the worker that are not known to be another's fault. */
#define WORKER_FAILURES_MAX 6

/* The cgroup and the root folder, for the next opener, and the channel to an inspector. */
#define RECORDING_DESCRIPTORS 3

#define WEIGHED_SHARE_MIN 0.9

#define NEXT_REPORT UINT64_MAX

static void recording_free(struct recording *recording)
{
    struct recordings *recordings = recording->recordings;
    worker_session_end(recording);
    if (recording->subscription)
        subscription_cancel(recording->subscription);
    inspection_free(recording->inspection);
    TAILQ_REMOVE(&recordings->all, recording, link);
    table_remove_number(&recordings->by_id, recording->id);
    if (is_continuous(recording))
        recordings->continuous_count--;
    if (is_paced(recording))
        pacer_remove(&recordings->pacer, &recording->pace);
    sleepers_free(recording->sleepers);
    recent_records_release(&recording->recent);
    budget_give_back(recordings->parts.budget, RECORDING_DESCRIPTORS);
    claim_release(&recording->place);
    claim_release(&recording->descriptors);
    close_fd(&recording->cgroup_fd);
    close_fd(&recording->root_fd);
    profile_header_release(&recording->header);
    buffer_release(&recording->stacks);
    free(recording);
}

static void on_layout(void *userdata)
{
    struct recording *recording = userdata;
    int r = recording->subscription ? subscription_add_chains(recording->subscription) : 0;
    if (r < 0)
        warnings_add(&recording->header.warnings,
                     "samples have only native frames: the BPF program cannot be attached: %s", strerror(-r));
}

static void on_chain(const void *named, size_t size, void *userdata)
{
    const struct recording *recording = userdata;
    if (recording->has_session)
        memcpy(worker_session_post(recording, WORKER_CHAIN, size), named, size);
}

/* Answers those who wait for this report, and frees the recording if it was the last. */
static void hand_out(struct recording *recording, uint64_t report)
{
    bool is_last = !recording->subscription && report == recording->last_report && !recording->is_catching_up;
    AUTO(profile_part) *part = NULL;
    if (recording->subscription)
        profile_header_extend(&recording->header);
    struct profile_header header = recording->header;
    header.is_running = recording->subscription || recording->kind == RECORDING_ON_DEMAND;
    if (!is_continuous(recording) && (is_last || !TAILQ_EMPTY(&recording->waiters)))
        part = profile_part_new(&header, &recording->stacks, false);

    FOREACH_SAFE(waiter, &recording->waiters, link) {
        if (is_last || (!waiter->until_end && waiter->report <= report)) {
            TAILQ_REMOVE(&recording->waiters, waiter, link);
            waiter->recording = NULL;
            waiter->done(part, waiter->userdata);
        }
    }
    if (is_last && is_stored_whole(recording))
        profile_store_put(recording->recordings->parts.store, part);
    if (is_last)
        recording_free(recording);
}

/* Without a session there is nothing to wait for. */
static void report_all(struct recording *recording)
{
    recording->is_catching_up = false;
    slicing_cut(recording, clock_wall());
    if (recording->has_session)
        worker_session_ask_for_report(recording);
    FOREACH_SAFE(waiter, &recording->waiters, link)
        waiter->report = MIN(waiter->report, recording->last_report);
    if (!recording->has_session)
        hand_out(recording, recording->last_report);
}

static void observe(const struct observation *observation, void *userdata)
{
    struct recording *recording = userdata;
    if (observation->type == OBSERVED_END) {
        recording->subscription = NULL;
        profile_header_extend(&recording->header);
        if (observation->weighed_share < WEIGHED_SHARE_MIN)
            warnings_add(&recording->header.warnings, "the samples stand for only %.0f%% of the events%s",
                         100 * observation->weighed_share,
                         recording->header.lost > recording->header.lost_elsewhere + 1
                             ? ", as others were lost"
                             : ", which came in bursts: raise the frequency, or record for longer");
    }
    if (observation->type != OBSERVED_END && observation->type != OBSERVED_FLUSH) {
        if (recording->sleepers && observation->record)
            sleepers_follow(recording, observation->record);
        forwarding_observe(recording, observation);
    } else if (recording->sleepers) {
        recording->is_catching_up = true;
        sleepers_catch_up(recording);
    } else {
        report_all(recording);
    }
}

static void store_checkpoint(struct recording *recording)
{
    const struct recordings *recordings = recording->recordings;
    if (!is_stored_whole(recording) || recording->samples_stored == recording->samples_reported ||
        clock_monotonic() < recording->next_storing || recordings->is_stopping ||
        profile_store_is_busy(recordings->parts.store))
        return;
    AUTO(profile_part) *part = profile_part_new(&recording->header, &recording->stacks, true);
    profile_store_put(recordings->parts.store, part);
    recording->samples_stored = recording->samples_reported;
    recording->next_storing = clock_monotonic() + STORING_PAUSE;
}

static void tell_progress(struct recording *recording)
{
    *(uint64_t *)worker_session_post(recording, WORKER_PROGRESS, sizeof(uint64_t)) =
        sampling_progress(recording->recordings->parts.sampling);
}

static void tend_continuous(struct recording *recording)
{
    uint64_t idle = clock_monotonic() - MIN(clock_monotonic(), recording->last_sampled);
    if (idle < PROGRESS_TIME)
        tell_progress(recording);
    if (idle > SESSION_IDLE_TIME && recording->subscription && TAILQ_EMPTY(&recording->waiters) &&
        slicing_stored_until(recording) == UINT64_MAX)
        worker_session_end(recording);
}

void recording_tick(struct recording *recording)
{
    const struct recordings *recordings = recording->recordings;
    inspection_check(recording->inspection);
    uint64_t slice_end = recording->slicing.open.until;
    if (slice_end > 0 && sampling_progress(recordings->parts.sampling) + recordings->wall_offset > slice_end)
        slicing_cut(recording, UINT64_MAX);
    if (!recording->has_session)
        return;
    if (is_continuous(recording)) {
        tend_continuous(recording);
        return;
    }
    if (recording->sleepers) {
        tell_progress(recording);
        sleepers_tick(recording);
    }
    store_checkpoint(recording);
    if (recording->subscription && recording->samples_reported < recording->samples_sent &&
        clock_monotonic() >= recording->next_checkpoint)
        worker_session_ask_for_report(recording);
}

void recording_take_message(struct recording *recording, const struct message *message)
{
    const struct worker_report *report = message_body(message);
    if (!recording->has_session)
        return;

    if (message->type == WORKER_OPENER_LOST || message->type == WORKER_WANTS_OPENER) {
        worker_session_give_opener(recording,
                                   message->type == WORKER_OPENER_LOST || !is_continuous(recording));
    } else if (message->type == WORKER_SLICE) {
        slicing_take(recording, message);
    } else if (message->type == WORKER_WANTS_SYMBOLIZER && !recording->has_symbolizer) {
        worker_session_give_symbolizer(recording);
    } else if (message->type == WORKER_INTERPRETER) {
        inspection_take_mapping(recording->inspection, message_body(message), message->size);
    } else if (message->type == WORKER_WARNING) {
        warnings_add(&recording->header.warnings, "%.*s", (int)message->size,
                     (const char *)message_body(message));
    } else if (message->type == WORKER_STACKS && message->size >= sizeof *report) {
        buffer_release(&recording->stacks);
        buffer_add(&recording->stacks, report + 1, message->size - sizeof *report);
        recording->samples_reported = MIN(report->samples, recording->samples_sent);
        hand_out(recording, report->number);
    }
}

void recording_resume(struct recording *recording, uint64_t culprit)
{
    struct recordings *recordings = recording->recordings;
    struct error error = { "it fails again and again; see the collector's log" };
    static const char why[] = "the profile worker failed, and its last samples are lost";
    uint64_t unsliced = slicing_lose(recording, why);
    forwarding_note_lost(
        recording,
        is_continuous(recording) ? unsliced : recording->samples_sent - recording->samples_reported, why);
    recording->samples_sent = recording->samples_reported;
    recording->worker_failures += culprit == recording->id || culprit == 0;
    inspection_forget_chains(recording->inspection);
    if (recording->sleepers)
        sleepers_forget_stacks(recording->sleepers);
    worker_session_end(recording);
    if (culprit == recording->id) {
        warnings_add(&recording->header.warnings, "no more of its files are read: " FILE_FAILED_WORKER);
        recording->openers = OPENERS_MAX + 1;
    }

    if (recording->subscription && !is_continuous(recording) &&
        (recording->worker_failures >= WORKER_FAILURES_MAX ||
         worker_link_start(&recordings->link, &error) < 0)) {
        warnings_add(&recording->header.warnings, "the profile ends early, for lack of a worker: %s",
                     error.text);
        subscription_cancel(MOVE(recording->subscription));
        profile_header_extend(&recording->header);
        sampling_mark_lost(recordings->parts.sampling, recording->serial);
    }
    if (recording->subscription && !is_continuous(recording))
        worker_session_begin(recording);
    report_all(recording);
}

/* The operator has asked for a continuous one, so it counts against none of its owner's limits. */
static int subscribe(struct recording *recording, const struct watch *watch, struct error *error)
{
    const struct recordings_parts *parts = &recording->recordings->parts;
    struct subscription_options wanted = { watch->run->container, watch->cgroup_fd, .observe = observe,
                                           .userdata = recording };
    if (is_continuous(recording))
        return sampling_subscribe(parts->sampling, 0, &wanted, &recording->descriptors,
                                  &recording->subscription, error);

    int r = recording->header.is_off_cpu ? sleepers_begin(recording, report_all, error) : 0;
    if (r < 0)
        return r;
    wanted.event = recording->header.event;
    wanted.rate = recording->pace.rate;
    wanted.latency = LATENCY;
    return user_limits_claim(parts->user_limits, USER_PROFILES, recording->asker, 1, &recording->place, error)
               ?: sampling_subscribe(parts->sampling, recording->asker, &wanted, &recording->descriptors,
                                     &recording->subscription, error);
}

int recording_start(struct recordings *recordings, const struct watch *watch, enum recording_kind kind,
                    const struct sample_options *options, const int *root_fd, struct recording **ret,
                    struct error *error)
{
    const struct run *run = watch->run;
    const struct settings *settings = recordings->parts.rules.settings;
    bool annotated = kind == RECORDING_ANNOTATED, continuous = kind == RECORDING_CONTINUOUS;
    int r = continuous ? 0 : worker_link_start(&recordings->link, error);
    if (r < 0)
        return r;

    bool is_held = root_fd && run->origin == ORIGIN_PRESTART && !run->is_resumed;
    struct recording *recording = NEW(struct recording);
    *recording = (struct recording){
        .recordings = recordings,
        .id = ++recordings->last_id,
        .serial = run->serial,
        .kind = kind,
        .asker = options->asker,
        .header = { container_ref(run->container), event_ref(options->event), options->frequency,
                    run->started, .from = clock_wall(), .monotonic_from = clock_monotonic(),
                    .steady_started = run->steady_started, .stack_size = settings->stack_size,
                    .is_off_cpu = options->is_off_cpu, .has_slices = root_fd },
        .cgroup_fd = fcntl(watch->cgroup_fd, F_DUPFD_CLOEXEC, 0),
        .root_fd = root_fd && *root_fd >= 0 ? fcntl(*root_fd, F_DUPFD_CLOEXEC, 0) : -1,
        .runtime_pid = is_held ? run->container->pid : 0,
        .pace = { options->frequency, settings->stack_size, .samples = 0 },
        .began = clock_monotonic(),
        .next_checkpoint = clock_monotonic() + CHECKPOINT_PAUSE,
        .next_storing = clock_monotonic() + CHECKPOINT_PAUSE,
    };
    recording->inspection = inspection_new((struct inspection_parts){
        recordings->link.loop, recordings->link.launcher, recordings->parts.languages,
        run->container->cgroup_id, run->container->uid, recording->cgroup_fd, recording->root_fd,
        &recording->header.warnings, on_layout, on_chain, recording, continuous });
    if (annotated && run->is_resumed)
        warnings_add(&recording->header.warnings, "the collector restarted: the profile lacks the time "
                                                  "without one, and after a crash up to a minute before it");
    else if (annotated && !is_held)
        warnings_add(&recording->header.warnings, "the container ran before its profile began");
    recording->slicing.warnings_of_start = recording->header.warnings.count;
    for (size_t i = 0; i < run->warnings.count && !continuous; i++)
        warnings_add(&recording->header.warnings, "%s", run->warnings.texts[i]);
    if (is_paced(recording))
        pacer_add(&recordings->pacer, &recording->pace,
                  is_held ? sample_options_frequency_limit(settings, options->asker) : 0);
    TAILQ_INIT(&recording->waiters);
    TAILQ_INSERT_TAIL(&recordings->all, recording, link);
    table_put_number(&recordings->by_id, recording->id, recording);
    recordings->continuous_count += continuous;
    budget_take(recordings->parts.budget, RECORDING_DESCRIPTORS);

    r = subscribe(recording, watch, error);
    if (r < 0) {
        recording_free(recording);
        return r;
    }
    *ret = recording;
    if (continuous) {
        subscription_start(recording->subscription);
        return 0;
    }

    worker_session_begin(recording);
    if (is_held)
        subscription_synthesize(recording->subscription, 0);
    subscription_start(recording->subscription);
    FOREACH_SAFE(each, &recordings->all, link)
        if (each->subscription && is_paced(each))
            forwarding_follow_pace(each);
    return 0;
}

uint64_t recording_run_started(const struct recording *recording)
{
    return recording->header.started;
}

const struct container *recording_container(const struct recording *recording)
{
    return recording->header.container;
}

bool recording_has_news(const struct recording *recording, uint64_t until)
{
    const struct recordings *recordings = recording->recordings;
    return recording->sleepers ||
           until > MIN(slicing_stored_until(recording),
                       sampling_progress(recordings->parts.sampling) + recordings->wall_offset);
}

void recording_wait(struct recording *recording, struct recording_waiter *waiter)
{
    waiter->recording = recording;
    waiter->report = NEXT_REPORT;
    TAILQ_INSERT_TAIL(&recording->waiters, waiter, link);
    if (!waiter->until_end && recording->subscription)
        subscription_flush(recording->subscription);
}

void recording_stop_waiting(struct recording_waiter *waiter)
{
    struct recording *recording = MOVE(waiter->recording);
    if (!recording)
        return;
    TAILQ_REMOVE(&recording->waiters, waiter, link);
    if (recording->kind == RECORDING_ON_DEMAND)
        recording_free(recording);
}

void recording_finish(struct recording *recording)
{
    if (recording->subscription)
        subscription_finish(recording->subscription);
}
