#include "daemon/profiling/sample_options.h"

#include "events/event_list.h"
#include "lib/base/clock.h"
#include "lib/kernel/perf_event.h"
#include "sampling/sampler.h"

#define DURATION_MAX (365 * DAY)

void sample_options_release(struct sample_options *options)
{
    event_unref(MOVE(options->event));
}

static int explain(const struct sample_rules *rules, const struct event *event, int code, struct error *error)
{
    if (event_needs_counter(event) && !rules->machine->has_pmu)
        error_format(error, "this machine has no hardware counters (no PMU); use cpu-clock");
    else if (code == -EINVAL && !event_needs_counter(event))
        error_format(error, "the kernel only counts it; use cpu-clock");
    else if (code == -EOPNOTSUPP)
        error_format(error, "this machine's PMU counts it, but cannot interrupt for it; use cpu-clock");
    else
        machine_explain(rules->machine, event, code, error);
    error_prefix(error, "the event %s cannot be sampled", event->name);
    return code;
}

static int choose_event(const struct sample_rules *rules, const char *name, struct sample_options *options,
                        struct error *error)
{
    AUTO_EVENT_LIST struct event_list list = { 0 };
    struct warnings problems = { 0 };
    struct event_policy policy = { "*", EVENTS_MAX, .for_user = options->asker != 0 };
    event_list_parse_in(event_catalog_of_host(), &policy, name, &list, &problems);
    int r = 0;
    if (problems.count > 0)
        r = FAIL(error, -EINVAL, "nothing is sampled, as %s", problems.texts[0]);
    else if (list.count != 1)
        r = FAIL(error, -EINVAL, "'%.*s' is not one event: name one, such as cpu-clock", EVENT_NAME_MAX,
                 name);
    warnings_release(&problems);
    r = r ?: event_choice_prepare_sampling(rules->events, list.events[0], error);
    if (r < 0)
        return r;

    r = sampler_try_event(list.events[0]);
    if (r < 0)
        return explain(rules, list.events[0], r, error);
    options->event = event_ref(list.events[0]);
    return 0;
}

uint64_t sample_options_frequency_limit(const struct settings *settings, uid_t asker)
{
    return asker == 0 ? settings->max_frequency : MIN(settings->max_frequency, settings->max_user_frequency);
}

int sample_options_choose(const struct sample_rules *rules, const char *event, uint64_t frequency,
                          struct sample_options *options, struct warnings *warnings, struct error *error)
{
    uint64_t configured = sample_options_frequency_limit(rules->settings, options->asker);
    uint64_t limit = MIN(configured, perf_event_max_sample_rate());
    options->frequency = MIN(frequency ?: DEFAULT_FREQUENCY, limit);
    if (frequency > limit)
        warnings_add(warnings, "the frequency is capped at %ju Hz, the limit that %s sets", (uintmax_t)limit,
                     limit == rules->settings->max_frequency ? "the collector's max-frequency"
                     : limit == configured                   ? "the collector's max-user-frequency"
                                                             : "kernel.perf_event_max_sample_rate");

    if (options->is_off_cpu && event)
        return FAIL(error, -EINVAL, "an off-CPU profile has no event to choose");
    if (options->is_off_cpu)
        return choose_event(rules, "context-switches", options, error);
    if (!event && options->prefers_cycles && rules->machine->has_pmu &&
        choose_event(rules, "cycles", options, error) == 0)
        return 0;
    return choose_event(rules, event ?: "cpu-clock", options, error);
}

static bool has_member(const struct request *request, const char *key)
{
    return json_object_object_get(request->body, key);
}

int sample_options_read(const struct sample_rules *rules, const struct request *request,
                        struct connection *connection, struct sample_options *options, struct error *error)
{
    options->asker = request->caller.uid;

    uint64_t frequency = 0;
    if (has_member(request, "frequency") &&
        (!json_unsigned(request->body, "frequency", &frequency) || !frequency))
        return FAIL(error, -EBADMSG, "the request's 'frequency' must be a whole number above 0");

    double seconds = 0;
    if (has_member(request, "duration") && !(json_number(request->body, "duration", &seconds) &&
                                             seconds > 0 && seconds <= clock_seconds(DURATION_MAX)))
        return FAIL(error, -EBADMSG, "the request's 'duration' must be seconds, above 0 and at most a year");
    options->duration = seconds > 0 ? MAX((uint64_t)(seconds * (double)SECOND), 1) : 0;

    AUTO_FREE char *event = NULL;
    int r = has_member(request, "event") ? request_text(request, "event", EVENT_NAME_MAX, &event, error) : 0;
    struct warnings warnings = { 0 };
    r = r ?: sample_options_choose(rules, event, frequency, options, &warnings, error);
    for (size_t i = 0; i < warnings.count && r == 0; i++)
        connection_warn(connection, warnings.texts[i]);
    warnings_release(&warnings);
    return r;
}
