/* Which events a run counts or samples, as the settings and this machine allow. */
#pragma once

#include "counters/common/machine.h"
#include "counters/warm_tracepoints.h"
#include "daemon/config/settings.h"
#include "events/event_policy.h"
#include "lib/model/run.h"

struct event_choice;

/* Logs what is wrong with the default events, and keeps them warm. */
struct event_choice *event_choice_new(const struct settings *settings, struct machine *machine,
                                      struct warm_tracepoints *tracepoints);
void event_choice_free(struct event_choice *choice);

const struct event_list *event_choice_defaults(const struct event_choice *choice);

static inline struct event_policy event_choice_policy(const struct settings *settings, uid_t uid)
{
    return (struct event_policy){ settings->allowed_events, settings->max_events, uid != 0 };
}

/* For a new run: those of `asked`, which may be NULL, else the default ones. It notes them in the run. */
void event_choice_for_new_run(struct event_choice *choice, const char *asked, struct run *run,
                              struct event_list *list);

/* A run keeps its events, also when the defaults have changed. One that is gone stays a bare name. */
void event_choice_for_restored_run(struct event_choice *choice, struct run *run, struct event_list *list);

/* Before an event is opened for sampling. */
int event_choice_prepare_sampling(struct event_choice *choice, const struct event *event,
                                  struct error *error);
