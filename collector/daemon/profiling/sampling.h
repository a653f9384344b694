/* What readers and recordings share: the limits on sampling, and the count of what was lost. */
#pragma once

#include "daemon/runs/watches.h"
#include "sampling/sampler.h"

struct sampling;

struct sampling_parts {
    const struct settings *settings;
    const struct online_cpus *cpus;
    const struct descriptor_budget *budget;
    struct user_limits *user_limits;
    struct registry *registry;
    struct sampler *sampler;
    struct health *health;
};

/* A run's subscriptions finish when it ends. */
struct sampling *sampling_new(struct sampling_parts parts, struct watches *watches);
void sampling_free(struct sampling *sampling);

/* From now on clients are refused. */
void sampling_stop(struct sampling *sampling);

/* One more client of `samples` or `profile`. */
int sampling_add_client(struct sampling *sampling, uid_t uid, struct claim *ret, struct error *error);
void sampling_remove_client(struct sampling *sampling, struct claim *claim);

/* Like sampler_subscribe, with the descriptors charged to the user. Release the claim either way. */
int sampling_subscribe(struct sampling *sampling, uid_t uid, const struct subscription_options *options,
                       struct claim *ret_descriptors, struct subscription **ret, struct error *error);

void sampling_mark_lost(struct sampling *sampling, uint64_t serial);
void sampling_note_lost(struct sampling *sampling, uint64_t serial, uint64_t samples);

/* All samples before this time, on the monotonic clock, have been observed. */
uint64_t sampling_progress(const struct sampling *sampling);
