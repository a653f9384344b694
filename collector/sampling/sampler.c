#include "sampling/sampler.h"

#include "lib/base/memory.h"
#include "lib/kernel/cgroup.h"
#include "lib/loop/priorities.h"
#include "lib/loop/slices.h"
#include "sampling/routes.h"

/* While tasks come and go the rings are read this often, so that /proc still knows them. */
#define ALERT_PAUSE (5 * MILLISECOND)
#define FINISHING_PAUSE (2 * MILLISECOND)

/* The longest that a record waits in its ring, unless a subscription asks for less. */
#define HOST_LATENCY (100 * MILLISECOND)

/* Turns this far apart mean idle rings, or a collector that is short of CPU time and must save what it can.
 */
#define RARE_TURNS (20 * MILLISECOND)

struct subscription {
    struct sampler *sampler;
    struct sampling_event sampling;
    struct synthesis synthesis;
    observer *observe; /* NULL once it is cancelled */
    void *userdata;
    bool started;
    bool finished;
    uint64_t awaited;     /* the time up to which it waits for the records, to flush or to end; or 0 */
    uint64_t last_losses; /* of the events that it has closed */
    TAILQ_ENTRY(subscription) in_target;
    TAILQ_ENTRY(subscription) in_finishing;
};

struct sampler {
    struct ring_set rings;
    struct table targets; /* by their keys */
    struct sampling_event host_samples, host_side_band;
    host_loss_handler *on_host_loss;
    void *userdata;
    struct routes routes;
    size_t routed_targets;
    TAILQ_HEAD(, subscription) finishing;
    size_t holders;
    sd_event_source *timer;
    uint64_t pause;
    uint64_t longest_pause;
    uint64_t last_turn;
};

/* A container may have one target with events of its own, and one for the host's. */
static uint64_t key_of(const struct container *container, bool is_routed)
{
    return (uintptr_t)container_original(container) + is_routed;
}

static struct target *find_target(const struct sampler *sampler, const struct container *container,
                                  bool is_routed)
{
    return table_get_number(&sampler->targets, key_of(container, is_routed));
}

static void wake_within(struct sampler *sampler, uint64_t pause)
{
    uint64_t due = (clock_monotonic() + pause) / MICROSECOND, set;
    if (sd_event_source_get_enabled(sampler->timer, NULL) > 0 &&
        sd_event_source_get_time(sampler->timer, &set) >= 0)
        due = MIN(due, set);
    sd_event_source_set_time(sampler->timer, due);
    sd_event_source_set_enabled(sampler->timer, SD_EVENT_ONESHOT);
}

static void deliver(const struct observation *observation, void *userdata)
{
    const struct subscription *subscription = userdata;
    const struct record *record = observation->record;
    if (!subscription->observe)
        return;
    if (!record || record->synthesized || subscription->started) {
        subscription->observe(observation, subscription->userdata);
        return;
    }
    struct record past = *record;
    past.synthesized = true;
    subscription->observe(&(struct observation){ .type = OBSERVED_RECORD, .record = &past },
                          subscription->userdata);
}

static void announce(const struct observation *observation, void *userdata)
{
    const struct target *target = userdata;
    const struct record *record = observation->record;
    struct observation loss = { .type = OBSERVED_LOSS, .lost_records = record->lost };
    FOREACH_SAFE(subscription, &target->subscriptions, in_target)
        deliver(record->type == RECORD_LOST ? &loss : observation, subscription);
}

static void tell_of_host_loss(struct sampler *sampler, const struct record *loss, bool is_of_samples)
{
    struct table_cursor cursor = { 0 };
    if (loss->type == RECORD_LOST)
        sampler->on_host_loss(loss->time, sampler->userdata);
    if (is_of_samples)
        sampler->rings.health->lost_samples += loss->type == RECORD_LOST ? loss->lost : 0;
    else
        routes_forget_processes(&sampler->routes);
    for (struct target *target; (target = table_next(&sampler->targets, &cursor));) {
        if (target->opened && is_of_samples)
            deliver(&(struct observation){ .type = OBSERVED_HOST_LOSS }, TAILQ_FIRST(&target->subscriptions));
        else if (target->opened)
            target_apply(target, loss);
    }
}

static void weigh(struct source *source, struct record_sample *sample)
{
    uint64_t following = sample->period;
    sample->period = source->next_weight;
    source->sampling->weighed += source->next_weight;
    source->next_weight = following;
}

static void dispatch(struct sampler *sampler, struct record *record)
{
    struct source *source = table_get_number(&sampler->rings.sources_by_id, record->event_id);
    if (!source) /* its subscription is gone */
        return;

    if (record->type == RECORD_SAMPLE && source->next_weight > 0)
        weigh(source, &record->sample);
    const struct sampling_event *sampling = source->sampling;
    if (!sampling->target && (record->type == RECORD_LOST || record->type == RECORD_THROTTLE)) {
        tell_of_host_loss(sampler, record, sampling->event);
        return;
    }
    struct target *target = sampling->target ?: routes_follow(&sampler->routes, record);
    if (!target)
        return;
    if (!sampling->event) {
        sampler->pause = ALERT_PAUSE;
        target_apply(target, record);
        return;
    }

    struct observation observation = { .type = OBSERVED_RECORD, .record = record };
    if (record->type == RECORD_LOST)
        observation = (struct observation){ .type = OBSERVED_LOSS, .lost_samples = record->lost };
    if (record->type == RECORD_SAMPLE && !target_tag(target, record, &observation))
        return;
    sampler->rings.health->samples += observation.type == OBSERVED_RECORD && record->type == RECORD_SAMPLE;
    deliver(&observation, sampling->subscription ?: TAILQ_FIRST(&target->subscriptions));
}

static void drop_if_unused(struct sampler *sampler, struct target *target)
{
    if (!TAILQ_EMPTY(&target->subscriptions))
        return;
    table_remove_number(&sampler->targets, key_of(target->container, target->opened));
    if (target->opened) {
        routes_remove(&sampler->routes, target);
        sampler->routed_targets--;
    }
    target_free(target);
}

static void subscription_free(struct subscription *subscription)
{
    struct target *target = subscription->sampling.target;
    if (subscription->awaited)
        TAILQ_REMOVE(&subscription->sampler->finishing, subscription, in_finishing);
    TAILQ_REMOVE(&target->subscriptions, subscription, in_target);
    sampling_event_release(&subscription->sampling);
    drop_if_unused(subscription->sampler, target);
    synthesis_release(&subscription->synthesis);
    free(subscription);
}

static void end_finished(struct sampler *sampler)
{
    uint64_t progress = backlog_progress(&sampler->rings.backlog);

    FOREACH_SAFE(first, &sampler->finishing, in_finishing) {
        if (first->awaited >= progress)
            break;
        if (first->last_losses > 0)
            deliver(&(struct observation){ .type = OBSERVED_LOSS, .lost_samples = first->last_losses },
                    first);
        first->last_losses = 0;
        if (first->finished) {
            deliver(&(struct observation){ .type = OBSERVED_END,
                                           .weighed_share = sampling_event_weighed_share(&first->sampling) },
                    first);
            subscription_free(first);
        } else {
            TAILQ_REMOVE(&sampler->finishing, first, in_finishing);
            first->awaited = 0;
            deliver(&(struct observation){ .type = OBSERVED_FLUSH }, first);
        }
    }
}

/* Gives false if it ran out of time. */
static bool work_through(struct sampler *sampler)
{
    uint64_t now = clock_monotonic(), deadline = now + LOOP_SLICE;
    bool rings_empty =
        ring_set_fill(&sampler->rings, now - sampler->last_turn > RARE_TURNS ? FILL_ALL : FILL_SOME);
    sampler->last_turn = now;

    for (struct record *record; (record = backlog_take(&sampler->rings.backlog));) {
        dispatch(sampler, record);
        free(record);
        if (clock_monotonic() >= deadline)
            return false;
    }
    return rings_empty;
}

/* Observers are called, and subscriptions freed, only from here. */
static int on_work(UNUSED sd_event_source *source, UNUSED uint64_t due, void *userdata)
{
    struct sampler *sampler = userdata;
    bool caught_up = work_through(sampler);
    end_finished(sampler);
    if (!caught_up)
        return sd_event_source_set_enabled(sampler->rings.work, SD_EVENT_ON);
    routes_walk(&sampler->routes, clock_monotonic() + LOOP_SLICE);

    if (sampler->targets.count == sampler->routed_targets)
        sampler->longest_pause = HOST_LATENCY;
    if (sampler->targets.count > 0 || sampler->host_samples.event) {
        wake_within(sampler, TAILQ_EMPTY(&sampler->finishing) ? sampler->pause : FINISHING_PAUSE);
        sampler->pause = MIN(2 * sampler->pause, sampler->longest_pause);
    } else if (sampler->holders == 0) {
        ring_set_close(&sampler->rings);
    }
    return sd_event_source_set_enabled(sampler->rings.work, SD_EVENT_OFF);
}

void sampler_free(struct sampler *sampler)
{
    for (struct target *target; (target = table_next(&sampler->targets, &(struct table_cursor){ 0 }));)
        subscription_free(TAILQ_FIRST(&target->subscriptions));
    table_release(&sampler->targets, NULL);
    sampling_event_release(&sampler->host_samples);
    sampling_event_release(&sampler->host_side_band);
    routes_release(&sampler->routes);
    ring_set_close(&sampler->rings);
    sd_event_source_disable_unref(sampler->rings.work);
    sd_event_source_disable_unref(sampler->timer);
    free(sampler);
}

DEFINE_AUTO(sampler, sampler_free)

int sampler_new(sd_event *loop, size_t ring_size, struct descriptor_budget *budget, struct health *health,
                struct sampler **ret, struct error *error)
{
    AUTO(sampler) *sampler = NEW(struct sampler);
    sampler->rings =
        (struct ring_set){ .loop = loop, .budget = budget, .health = health, .ring_size = ring_size };
    sampler->longest_pause = HOST_LATENCY;
    sampler->pause = ALERT_PAUSE;
    TAILQ_INIT(&sampler->finishing);

    int r = slices_add(loop, &sampler->rings.work, on_work, sampler);
    if (r >= 0)
        r = sd_event_add_time(loop, &sampler->timer, CLOCK_MONOTONIC, 0, MILLISECOND / MICROSECOND, on_work,
                              sampler);
    if (r < 0)
        return FAIL(error, r, "cannot start the sampler: %m");
    sd_event_source_set_description(sampler->rings.work, "records");
    sd_event_source_set_description(sampler->timer, "rings");
    *ret = MOVE(sampler);
    return 0;
}

void sampler_use_languages(struct sampler *sampler, const struct language_program *program)
{
    sampler->rings.languages = program;
}

static int open_rings(struct sampler *sampler, struct error *error)
{
    wake_within(sampler, ALERT_PAUSE); /* which also closes them if nobody comes */
    return sampler->holders + sampler->targets.count > 0 ? 0 : ring_set_open(&sampler->rings, error);
}

int sampler_hold(struct sampler *sampler, struct error *error)
{
    int r = open_rings(sampler, error);
    sampler->holders += r == 0;
    return r;
}

void sampler_unhold(struct sampler *sampler)
{
    sampler->holders--;
    wake_within(sampler, 0);
}

int sampler_sample_host(struct sampler *sampler, struct event *event, struct sampling_rate rate,
                        host_loss_handler *on_loss, void *userdata, struct error *error)
{
    sampler->on_host_loss = on_loss;
    sampler->userdata = userdata;
    sampler->host_side_band.rings = &sampler->rings;
    sampler->host_samples =
        (struct sampling_event){ .rings = &sampler->rings, .event = event_ref(event), .rate = rate };
    int r = sampler_hold(sampler, error) ?: sampling_event_open(&sampler->host_side_band, -1, error)
                                         ?: sampling_event_open(&sampler->host_samples, -1, error);
    if (r < 0)
        return r;
    sampling_event_enable(&sampler->host_side_band);
    sampling_event_enable(&sampler->host_samples);
    return 0;
}

int sampler_add_rings(struct sampler *sampler, const struct online_cpus *cpus, struct error *error)
{
    int r = sampler->holders + sampler->targets.count > 0 ? ring_set_open(&sampler->rings, error) : 0;
    if (r < 0 || !sampler->host_samples.event)
        return r;
    return sampling_event_follow_cpus(&sampler->host_side_band, -1, cpus, error)
               ?: sampling_event_follow_cpus(&sampler->host_samples, -1, cpus, error);
}

int sampler_follow_cpus(struct sampler *sampler, const struct container *container,
                        const struct online_cpus *cpus, struct error *error)
{
    struct target *target = find_target(sampler, container, false);
    if (!target)
        return 0;

    int failure = sampling_event_follow_cpus(&target->side_band, target->cgroup_fd, cpus, error);
    FOREACH_SAFE(subscription, &target->subscriptions, in_target)
        if (!subscription->finished)
            failure = sampling_event_follow_cpus(&subscription->sampling, target->cgroup_fd, cpus, error)
                          ?: failure;
    return failure;
}

uint64_t sampler_progress(const struct sampler *sampler)
{
    return MIN(backlog_progress(&sampler->rings.backlog), clock_monotonic());
}

int sampler_try_event(const struct event *event)
{
    return sampling_event_try(event);
}

static int open_target(struct sampler *sampler, const struct subscription_options *options,
                       struct target **ret, struct error *error)
{
    int r = ring_set_check_room(&sampler->rings, 1, error)
                ?: target_open(&sampler->rings, options->container, options->cgroup_fd, announce, ret, error);
    if (r < 0)
        return r;
    struct target *target = *ret;
    r = options->event ? sampling_event_open(&target->side_band, options->cgroup_fd, error) : 0;
    if (r < 0) {
        target_free(target);
        return r;
    }
    sampling_event_enable(&target->side_band);
    table_put_number(&sampler->targets, key_of(options->container, !options->event), target);
    if (!options->event) {
        routes_add(&sampler->routes, target);
        sampler->routed_targets++;
    }
    return 0;
}

int sampler_subscribe(struct sampler *sampler, const struct subscription_options *options,
                      struct subscription **ret, struct error *error)
{
    struct target *target = find_target(sampler, options->container, !options->event);
    int r = open_rings(sampler, error);
    if (r == 0 && !target)
        r = open_target(sampler, options, &target, error);
    if (r < 0)
        return r;

    struct subscription *subscription = NEW(struct subscription);
    *subscription = (struct subscription){
        .sampler = sampler,
        .sampling = { .rings = &sampler->rings,
                      .target = target,
                      .subscription = subscription,
                      .event = options->event ? event_ref(options->event) : NULL,
                      .rate = options->rate,
                      .has_chains = options->rate.off_cpu_began > 0 },
        .synthesis = { .observe = deliver, .userdata = subscription },
        .observe = options->observe,
        .userdata = options->userdata,
    };
    TAILQ_INSERT_TAIL(&target->subscriptions, subscription, in_target);
    r = options->event ? sampling_event_open(&subscription->sampling, options->cgroup_fd, error) : 0;
    if (r < 0) {
        subscription_cancel(subscription);
        return r;
    }
    sampler->pause = ALERT_PAUSE;
    sampler->longest_pause = MIN(sampler->longest_pause, options->latency ?: HOST_LATENCY);
    *ret = subscription;
    return 0;
}

void sampler_finish_container(struct sampler *sampler, const struct container *container)
{
    for (int is_routed = 0; is_routed < 2; is_routed++) {
        const struct target *target = find_target(sampler, container, is_routed);
        if (target)
            FOREACH_SAFE(subscription, &target->subscriptions, in_target)
                subscription_finish(subscription);
    }
}

bool subscription_synthesize(struct subscription *subscription, uint64_t deadline)
{
    return target_synthesize(subscription->sampling.target, &subscription->synthesis, deadline);
}

void subscription_start(struct subscription *subscription)
{
    subscription->started = true;
    sampling_event_enable(&subscription->sampling);
}

int subscription_add_chains(struct subscription *subscription)
{
    return sampling_event_add_chains(subscription->sampling.event ? &subscription->sampling
                                                                  : &subscription->sampler->host_samples);
}

int subscription_retune(struct subscription *subscription, struct sampling_rate rate, struct error *error)
{
    struct sampling_event *sampling = &subscription->sampling;
    if (subscription->finished)
        return 0;
    int r =
        sampling_event_retune(sampling, sampling->target->cgroup_fd, rate, &subscription->last_losses, error);
    return r < 0 && cgroup_is_removed(sampling->target->cgroup_fd) ? 0 : r;
}

void subscription_flush(struct subscription *subscription)
{
    struct sampler *sampler = subscription->sampler;
    if (subscription->finished)
        return;
    if (subscription->awaited)
        TAILQ_REMOVE(&sampler->finishing, subscription, in_finishing);
    subscription->awaited = clock_monotonic();
    TAILQ_INSERT_TAIL(&sampler->finishing, subscription, in_finishing);
    wake_within(sampler, FINISHING_PAUSE);
}

void subscription_finish(struct subscription *subscription)
{
    subscription->last_losses += sampling_event_stop(&subscription->sampling);
    subscription_flush(subscription);
    subscription->finished = true;
}

void subscription_cancel(struct subscription *subscription)
{
    subscription->observe = NULL;
    subscription_finish(subscription);
}
