/* Profiles in the making: each passes one run's records to the worker, and keeps what the worker last
 * reported. */
#pragma once

#include "daemon/profiling/sample_options.h"
#include "daemon/profiling/sampling.h"
#include "daemon/system/launcher.h"
#include "storage/profile_store.h"
#include "storage/slices/slice_store.h"

/* Starts the warning of a run that lacks the profile that it asks for. */
#define NOT_PROFILED "it is not profiled: "

struct recordings;
struct recording;

enum recording_kind {
    RECORDING_ON_DEMAND,
    RECORDING_ANNOTATED, /* it is stored in slices, and unless it is off-CPU also whole */
    RECORDING_CONTINUOUS /* it is stored only in slices */
};

struct recordings_parts {
    struct sampler *sampler;
    struct sampling *sampling;
    struct profile_store *store;
    struct slice_store *slices;
    struct descriptor_budget *budget;
    struct user_limits *user_limits;
    struct sample_rules rules;
    const struct language_program *languages;
};

/*
 * Each run that starts gets the profile that its annotations or the settings ask for. A failure costs it a
 * warning. Free them even if this fails.
 */
int recordings_new(struct recordings_parts parts, sd_event *loop, struct launcher *launcher,
                   struct watches *watches, struct recordings **ret, struct error *error);
void recordings_free(struct recordings *recordings);

/* From now on new ones are refused. */
void recordings_finish(struct recordings *recordings);

/* Stores those that are left as the worker last reported them, and marks their runs. */
void recordings_give_up(struct recordings *recordings);

size_t recordings_count(const struct recordings *recordings);

/* Without the continuous ones. */
size_t recordings_count_asked(const struct recordings *recordings);

struct slice_merger *recordings_merger(const struct recordings *recordings);

/* One that a client asks for. It lasts as long as someone waits for it. */
int recording_start_on_demand(struct recordings *recordings, const struct watch *watch,
                              const struct sample_options *options, struct recording **ret,
                              struct error *error);

/* Those that are to be stored: the one after `recording`, or the first for NULL. */
struct recording *recordings_next_stored(const struct recordings *recordings,
                                         const struct recording *recording);
const struct container *recording_container(const struct recording *recording);
uint64_t recording_run_started(const struct recording *recording);

/* Of one that is to be stored. */
enum slice_kind recording_slice_kind(const struct recording *recording);

/* Whether it may have samples from before that time, on the wall clock, that are in no stored slice. */
bool recording_has_news(const struct recording *recording, uint64_t until);

/* Set the first three. By `done` its slices are with their store; a continuous one has no part. */
struct recording_waiter {
    void (*done)(struct profile_part *part, void *userdata);
    void *userdata;
    bool until_end; /* else it gets all that was sampled until now */

    struct recording *recording; /* NULL once it is done */
    uint64_t report;
    TAILQ_ENTRY(recording_waiter) link;
};

void recording_wait(struct recording *recording, struct recording_waiter *waiter);
void recording_stop_waiting(struct recording_waiter *waiter);

/* Stops sampling. Its waiters are answered soon. */
void recording_finish(struct recording *recording);
