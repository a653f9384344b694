#include "daemon/profiling/sampling.h"

#include "lib/base/memory.h"

/* The samples' event, its successor while the rate changes, and the side-band event. */
#define DESCRIPTORS_PER_CPU 3

struct sampling {
    struct sampling_parts parts;
    struct watch_listener listener;
    bool is_stopping;
};

static void on_ended(struct watch *watch, void *sampler)
{
    sampler_finish_container(sampler, watch->run->container);
}

struct sampling *sampling_new(struct sampling_parts parts, struct watches *watches)
{
    struct sampling *sampling = NEW(struct sampling);
    *sampling = (struct sampling){ parts, .listener = { .ended = on_ended, .userdata = parts.sampler } };
    watches_listen(watches, &sampling->listener);
    return sampling;
}

void sampling_free(struct sampling *sampling)
{
    free(sampling);
}

void sampling_stop(struct sampling *sampling)
{
    sampling->is_stopping = true;
}

int sampling_add_client(struct sampling *sampling, uid_t uid, struct claim *ret, struct error *error)
{
    const struct sampling_parts *parts = &sampling->parts;
    if (sampling->is_stopping)
        return FAIL(error, -ESHUTDOWN, "the collector is stopping");
    if (parts->health->sample_readers >= parts->settings->max_readers)
        return FAIL(error, -EBUSY,
                    "the collector has its limit of %ju readers: stop one, or raise max-readers",
                    (uintmax_t)parts->settings->max_readers);
    /* A reader stays connected, so half of the connections are kept for hooks and short requests. */
    if (parts->health->sample_readers >= parts->budget->connections / 2)
        return FAIL(error, -EMFILE,
                    "the collector has descriptors for %zu readers: stop one, or raise the collector's limit "
                    "(LimitNOFILE, ulimit -n)",
                    parts->budget->connections / 2);

    int r = user_limits_claim(parts->user_limits, USER_READERS, uid, 1, ret, error);
    parts->health->sample_readers += r == 0;
    return r;
}

void sampling_remove_client(struct sampling *sampling, struct claim *claim)
{
    sampling->parts.health->sample_readers -= claim->amount;
    claim_release(claim);
}

int sampling_subscribe(struct sampling *sampling, uid_t uid, const struct subscription_options *options,
                       struct claim *ret_descriptors, struct subscription **ret, struct error *error)
{
    const struct sampling_parts *parts = &sampling->parts;
    return user_limits_claim(parts->user_limits, USER_DESCRIPTORS, uid,
                             DESCRIPTORS_PER_CPU * parts->cpus->count, ret_descriptors, error)
               ?: sampler_subscribe(parts->sampler, options, ret, error);
}

void sampling_mark_lost(struct sampling *sampling, uint64_t serial)
{
    struct run *run = registry_find_serial(sampling->parts.registry, serial);
    if (run)
        run_mark(run, QUALITY_LOST_SAMPLES);
}

void sampling_note_lost(struct sampling *sampling, uint64_t serial, uint64_t samples)
{
    sampling->parts.health->lost_samples += samples;
    if (samples > 0)
        sampling_mark_lost(sampling, serial);
}

uint64_t sampling_progress(const struct sampling *sampling)
{
    return sampler_progress(sampling->parts.sampler);
}
