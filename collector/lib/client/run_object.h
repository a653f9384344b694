/* What tables read from a run object (schema/run.schema.json). Each `bool` says whether the value is known.
 */
#pragma once

#include "lib/model/measure.h"
#include "lib/model/naming.h"
#include "lib/terminal/figure.h"
#include "lib/text/json_input.h"

#define RUNS_OF_OTHERS_ARE_HIDDEN "only root and the reader-group see other users' containers"

/* A text member, or "". */
const char *run_text(json_object *run, const char *key);

/* Its pod's "name", "namespace" or "container", or "". This and the next three take a neighbour too. */
const char *run_pod_text(json_object *run, const char *key);

/* NAMESPACE/POD/NAME, or the name of one that is in no pod. */
struct full_name run_full_name(json_object *run);

/* POD/NAME without as much of its middle as is past `room` bytes, or the whole name of one in no pod. */
struct full_name run_short_name(json_object *run, size_t room);

/* Only root's pods and the user's own are in a namespace, as another user can claim any. NULL is all. */
bool run_is_in_namespace(json_object *run, const char *namespace);
#define NAMESPACE_HELP "only the containers of pods in this Kubernetes namespace"

/* The texts of an array member such as "quality" or "warnings", then NULL. */
const char *run_list_item(json_object *run, const char *key, size_t index);

/* In the measure's unit. A run that was stored before the measure existed does not know it. */
bool run_measure(json_object *run, enum measure measure, double *ret);

/* A value of the measure, for a table. */
struct figure measure_figure(enum measure measure, double value);

/* What `unknown` says of a member, or NULL. */
const char *run_reason(json_object *run, const char *member);

/* Why an unknown measure is, or NULL as for measure_reason_text. */
const char *run_measure_reason(json_object *run, enum measure measure);

/* NULL if the run does not count this event. */
json_object *run_event(json_object *run, const char *name);
bool run_event_value(json_object *run, const char *name, uint64_t *ret);

/* The value of the event `base` that was counted with the same modifiers as `name`, if it is above 0. */
bool run_companion_value(json_object *run, const char *name, const char *base, double *ret);

struct shown_exit {
    unsigned code;
    const char *signal; /* NULL if it exited by itself */
    bool was_stopped;
    bool has_failed;
};

bool run_exit_of(json_object *run, struct shown_exit *ret);

/* The command's "program" or "digest", or NULL. */
const char *run_command_text(json_object *run, const char *key);

bool run_cpus_utilized(json_object *run, double *ret);

/* Whether some of the elapsed time went uncounted, so that the CPUs utilized are a lower bound. */
bool run_is_partial(json_object *run);

const char *quality_meaning(const char *mark);
