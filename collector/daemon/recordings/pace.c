#include "daemon/recordings/pace.h"

#include "lib/base/clock.h"

#define BURST_STEP_SAMPLES 250
static const uint64_t burst_frequencies[] = { 4999, 997 };

/*
 * Young processes have shallow stacks, and at the first step's rate the default copy would soon fill a ring.
 * A stack-size above the default shows that they do not.
 */
#define BURST_STACK_SIZE (16 * KIB)

/*
 * Young runs share this frequency if they are more than a few. On a busy host the collector gets no more CPU
 * time than each of them, so it would notice too late that it is behind.
 */
#define YOUNG_RUNS_FREQUENCY 10000
#define FEW_RUNS 2

/* A ceiling above this is lifted. */
#define CEILING_MAX 10000

/* A young run that sleeps for longer costs the others nothing. */
#define BURST_IDLE_TIME (10 * SECOND)

/* The time after a job's last sample on each CPU has no weight. At this rate that is 3.4 ms on average. */
#define SLOWEST_FREQUENCY 149

/* Samples wait 25 ms in their ring at most, unless the collector is behind. */
#define LAG_MAX (250 * MILLISECOND)

#define CALM_TIME (2 * SECOND)

static bool is_bursting(const struct pace *pace)
{
    return pace->burst_frequency > 0 && pace->samples / BURST_STEP_SAMPLES < ARRAY_SIZE(burst_frequencies);
}

static struct sampling_rate due_rate(const struct pacer *pacer, const struct pace *pace)
{
    struct sampling_rate rate = { pace->steady_frequency, pace->stack_size, 0 };
    if (is_bursting(pace))
        rate.frequency = MAX(rate.frequency, MIN(pace->burst_frequency,
                                                 burst_frequencies[pace->samples / BURST_STEP_SAMPLES]));
    if (is_bursting(pace) && pace->samples < BURST_STEP_SAMPLES && pace->stack_size <= 2 * BURST_STACK_SIZE)
        rate.stack_size = MIN(BURST_STACK_SIZE, pace->stack_size);
    if (is_bursting(pace) && pace->share > 0)
        rate.frequency = MIN(rate.frequency, pace->share);
    if (pacer->ceiling > 0)
        rate.frequency = MIN(rate.frequency, pacer->ceiling);
    return rate;
}

void pacer_init(struct pacer *pacer)
{
    *pacer = (struct pacer){ 0 };
    TAILQ_INIT(&pacer->all);
}

/* The ceiling doubles for each calm time. */
static void recover(struct pacer *pacer, uint64_t now)
{
    for (; pacer->ceiling > 0 && now > pacer->last_pressure + CALM_TIME; pacer->last_pressure += CALM_TIME) {
        pacer->ceiling = pacer->ceiling < CEILING_MAX ? 2 * pacer->ceiling + 1 : 0;
        pacer->changed = now;
    }
}

/* Shares only fall, and by halves, since each change replaces the events on every CPU. */
static void share_among_young(struct pacer *pacer, uint64_t now)
{
    size_t count = 0;
    FOREACH_SAFE(pace, &pacer->all, link)
        count += is_bursting(pace) && now - pace->last_active < BURST_IDLE_TIME;
    if (count <= FEW_RUNS)
        return;

    uint64_t share = burst_frequencies[0];
    while (share * count > YOUNG_RUNS_FREQUENCY)
        share /= 2;
    share = MAX(share, SLOWEST_FREQUENCY);
    FOREACH_SAFE(pace, &pacer->all, link)
        pace->share = MIN(pace->share ?: share, share);
}

void pacer_add(struct pacer *pacer, struct pace *pace, uint64_t burst_limit)
{
    uint64_t now = clock_monotonic();
    pace->burst_frequency = burst_limit;
    pace->last_active = now;
    TAILQ_INSERT_TAIL(&pacer->all, pace, link);
    recover(pacer, now);
    share_among_young(pacer, now);
    pace->rate = due_rate(pacer, pace);
}

void pacer_remove(struct pacer *pacer, struct pace *pace)
{
    TAILQ_REMOVE(&pacer->all, pace, link);
}

void pacer_note_pressure(struct pacer *pacer, uint64_t sampled)
{
    uint64_t now = clock_monotonic(), fastest = 0;
    pacer->last_pressure = now;
    if (sampled < pacer->changed) /* it says nothing of the present rates */
        return;

    FOREACH_SAFE(pace, &pacer->all, link)
        fastest = MAX(fastest, due_rate(pacer, pace).frequency);
    pacer->ceiling = MAX(fastest / 4, SLOWEST_FREQUENCY);
    pacer->changed = now;
}

void pacer_count(struct pacer *pacer, struct pace *pace, uint64_t samples, uint64_t sampled)
{
    uint64_t now = clock_monotonic();
    pace->samples += samples;
    pace->last_active = now;
    if (now > sampled + LAG_MAX)
        pacer_note_pressure(pacer, sampled);
    recover(pacer, now);
}

bool pacer_update(const struct pacer *pacer, struct pace *pace)
{
    struct sampling_rate old = pace->rate;
    pace->rate = due_rate(pacer, pace);
    return pace->rate.frequency != old.frequency || pace->rate.stack_size != old.stack_size;
}
