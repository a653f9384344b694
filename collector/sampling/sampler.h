/* Samples containers for whoever subscribes. Nothing is open in the kernel while nobody does. */
#pragma once

#include "lib/base/error.h"
#include "lib/kernel/cpus.h"
#include "lib/kernel/descriptors.h"
#include "lib/model/snapshot.h"
#include "lib/samples/observation.h"
#include "lib/samples/sampling_rate.h"
#include "sampling/language_program.h"

#include <systemd/sd-event.h>

struct sampler;
struct subscription;

/* It keeps its counts of records in `health`. */
int sampler_new(sd_event *loop, size_t ring_size, struct descriptor_budget *budget, struct health *health,
                struct sampler **ret, struct error *error);
void sampler_free(struct sampler *sampler);

/* For subscriptions that ask for chains. It must outlive the sampler. */
void sampler_use_languages(struct sampler *sampler, const struct language_program *program);

/* Keeps the rings open between subscriptions, so that no container's start waits for them. */
int sampler_hold(struct sampler *sampler, struct error *error);
void sampler_unhold(struct sampler *sampler);

/* It is called in the records' order, with the time at which a ring became full. */
typedef void host_loss_handler(uint64_t since, void *userdata);

/*
 * Samples the whole host from now on, for the subscriptions that name no event. Those cost nothing in the
 * kernel, however many they are.
 */
int sampler_sample_host(struct sampler *sampler, struct event *event, struct sampling_rate rate,
                        host_loss_handler *on_loss, void *userdata, struct error *error);

/* After a change of the CPUs: rings and the host's events for new ones, and then each container's events. */
int sampler_add_rings(struct sampler *sampler, const struct online_cpus *cpus, struct error *error);
int sampler_follow_cpus(struct sampler *sampler, const struct container *container,
                        const struct online_cpus *cpus, struct error *error);

/* All records before this time have been observed. */
uint64_t sampler_progress(const struct sampler *sampler);

/* 0, or the kernel's reason why the event cannot be sampled. */
int sampler_try_event(const struct event *event);

struct subscription_options {
    struct container *container;
    int cgroup_fd;
    struct event *event; /* NULL for the container's part of the host's samples; it has one such at most */
    struct sampling_rate rate;
    uint64_t latency; /* the longest that a sample may wait in its ring, or 0 */
    observer *observe;
    void *userdata;
};

/* Side-band records come from now on, and pass for synthesized until the start. */
int sampler_subscribe(struct sampler *sampler, const struct subscription_options *options,
                      struct subscription **ret, struct error *error);

/* Finishes the container's subscriptions. */
void sampler_finish_container(struct sampler *sampler, const struct container *container);

/* Tells of the cgroups and threads that exist already, until about the deadline. Gives true once all is told.
 */
bool subscription_synthesize(struct subscription *subscription, uint64_t deadline);

void subscription_start(struct subscription *subscription);

/* From now on its samples have chains, where the BPF program has the interpreter's layout. */
int subscription_add_chains(struct subscription *subscription);

/* On failure it keeps its rate. */
int subscription_retune(struct subscription *subscription, struct sampling_rate rate, struct error *error);

/* Asks for an OBSERVED_FLUSH, unless the end is coming anyway. */
void subscription_flush(struct subscription *subscription);

/* Stops sampling. The rest is still observed, then OBSERVED_END, after which the subscription is gone. */
void subscription_finish(struct subscription *subscription);

/* The subscription is gone at once, and nothing more is observed. */
void subscription_cancel(struct subscription *subscription);
