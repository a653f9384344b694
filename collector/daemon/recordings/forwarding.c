#include "daemon/recordings/forwarding.h"

#include "daemon/recordings/slicing.h"
#include "daemon/recordings/worker_session.h"

/* Of what waits for the worker. Past the first, sampling slows; past the second, samples are dropped; past
 * the third, all records. */
#define QUEUED_CALM_MAX (6 * MIB)
#define QUEUED_SAMPLES_MAX (24 * MIB)
#define QUEUED_MAX (32 * MIB)

static void count_lost(struct recording *recording, uint64_t count)
{
    recording->header.lost += count;
    sampling_note_lost(recording->recordings->parts.sampling, recording->serial, count);
}

void forwarding_note_lost(struct recording *recording, uint64_t count, const char *why)
{
    count_lost(recording, count);
    recording->header.lost_elsewhere += count;
    if (count > 0)
        warnings_add(&recording->header.warnings, "%s", why);
}

void forwarding_follow_pace(struct recording *recording)
{
    struct pace *pace = &recording->pace;
    struct error error;
    if (pacer_update(&recording->recordings->pacer, pace) &&
        subscription_retune(recording->subscription, pace->rate, &error) < 0)
        warnings_add(&recording->header.warnings, "the rate of sampling could not be changed: %s",
                     error.text);
    else if (pace->rate.frequency < pace->steady_frequency)
        warnings_add(
            &recording->header.warnings,
            "the collector was busy, and sampled more slowly for a while; the weights allow for that");
}

static void count_samples(struct recording *recording, uint64_t samples, uint64_t sampled)
{
    if (!is_paced(recording))
        return;
    pacer_count(&recording->recordings->pacer, &recording->pace, samples, sampled);
    forwarding_follow_pace(recording);
}

static void count_sent(struct recording *recording, uint64_t time, uint64_t weight)
{
    slicing_count(recording, time, weight);
    recording->samples_sent++;
}

void forwarding_send_slept(struct recording *recording, const struct worker_slept *slept)
{
    if (channel_queued(&recording->recordings->link.channel) >= QUEUED_MAX && !slept->is_last) {
        forwarding_note_lost(recording, 1, "the profile worker fell behind, so samples are lost");
        return;
    }
    if (slept->asleep > 0)
        count_sent(recording, clock_monotonic(), slept->asleep);
    if (slept->ready > 0)
        count_sent(recording, clock_monotonic(), slept->ready);
    *(struct worker_slept *)worker_session_post(recording, WORKER_SLEPT, sizeof *slept) = *slept;
}

void forwarding_send_sleeper(struct recording *recording, const struct worker_record *sample)
{
    worker_session_tell_blindness(recording);
    *(struct worker_record *)worker_session_post(recording, WORKER_RECORD, sizeof *sample) = *sample;
}

static void send_record(struct recording *recording, const struct observation *observation)
{
    struct record record = *observation->record;
    struct worker_record head = { CHAIN_NONE };
    if (record.type == RECORD_SAMPLE) {
        if (!recording->header.is_off_cpu)
            count_sent(recording, record.time, record.sample.period);
        head.chain = inspection_take_chain(recording->inspection, &record);
        head.thread = *observation->thread;
        record.sample.chain.size = 0;
    }
    memcpy(head.process_name, observation->process_name, sizeof head.process_name);

    worker_session_tell_blindness(recording);
    struct worker_record *body =
        worker_session_post(recording, WORKER_RECORD, sizeof *body + record_payload_size(&record));
    *body = head;
    record_copy(&body->record, body + 1, &record);
}

static void send_recent(const struct record *record, void *recording)
{
    static const struct thread_tags unknown;
    send_record(recording, &(struct observation){ OBSERVED_RECORD, record, .thread = &unknown });
}

static void drop_sample(struct recording *recording, const struct record *sample, const char *why)
{
    forwarding_note_lost(recording, 1, why);
    slicing_count_lost(recording, sample->time, 1);
}

/* Gives whether it has one now. */
static bool begin_if_sampled(struct recording *recording, const struct record *record)
{
    struct error error;
    if (record->type != RECORD_SAMPLE) {
        if (!recent_records_add(&recording->recent, record))
            recording->runtime_pid = 0;
    } else if (worker_link_start(&recording->recordings->link, &error) < 0) {
        drop_sample(recording, record, error.text);
    } else {
        worker_session_begin(recording);
        recent_records_drain(&recording->recent, send_recent, recording);
    }
    return recording->has_session;
}

static void forward(struct recording *recording, const struct observation *observation)
{
    const struct record *record = observation->record;
    bool is_sample = record->type == RECORD_SAMPLE;
    if (record->type == RECORD_THROTTLE)
        warnings_add(&recording->header.warnings,
                     "the kernel throttled the sampling, so fewer samples were taken: lower the frequency");
    if (record->type == RECORD_THROTTLE || record->type == RECORD_NAMESPACES ||
        record->type == RECORD_CGROUP || record->type == RECORD_SLEEP)
        return;

    /* A ring that lasted longer has some of a stall's, which would raise the rate of the time that is left.
     */
    if (is_sample && is_continuous(recording) && record->time < recording->recordings->resumed)
        return;
    if (record->type == RECORD_MMAP)
        inspection_note_mapping(recording->inspection, record);
    if (!recording->has_session && !begin_if_sampled(recording, record))
        return;

    size_t queued = channel_queued(&recording->recordings->link.channel);
    if (queued >= QUEUED_CALM_MAX)
        pacer_note_pressure(&recording->recordings->pacer, record->time);
    if (queued < (is_sample ? QUEUED_SAMPLES_MAX : QUEUED_MAX))
        send_record(recording, observation);
    else if (is_sample)
        drop_sample(recording, record, "the profile worker fell behind, so samples are lost");
    else
        worker_session_note_blindness(recording, record->time);
    if (is_sample || !is_continuous(recording))
        recording->last_sampled = record->time;
    if (is_sample)
        count_samples(recording, 1, record->time);
}

static void note_loss(struct recording *recording, uint64_t samples)
{
    count_lost(recording, samples);
    slicing_count_lost(recording, clock_monotonic(), samples);
    if (samples > 1) { /* one alone may be of a cgroup that is not known yet */
        pacer_note_pressure(&recording->recordings->pacer, recording->last_sampled);
        count_samples(recording, samples, clock_monotonic());
    }
    if (samples > 0) /* else other records were lost */
        return;
    recording->runtime_pid = 0;
    recent_records_release(&recording->recent);
    if (recording->has_session)
        worker_session_note_blindness(recording, clock_monotonic());
    else
        recording->blind_until = clock_monotonic();
}

void forwarding_observe(struct recording *recording, const struct observation *observation)
{
    if (observation->type == OBSERVED_RECORD)
        forward(recording, observation);
    else if (observation->type == OBSERVED_LOSS)
        note_loss(recording, observation->lost_samples);
    else if (recording->has_session)
        warnings_add(&recording->header.warnings,
                     "some of the host's samples were lost, and may have been its own: raise ring-size");
}
