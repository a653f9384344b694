#include "daemon/system/event_choice.h"

#include "counters/common/fit.h"
#include "events/event_list.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

struct event_choice {
    const struct settings *settings;
    struct warm_tracepoints *tracepoints;
    const char *default_text;
    struct event_list defaults;
};

struct event_choice *event_choice_new(const struct settings *settings, struct machine *machine,
                                      struct warm_tracepoints *tracepoints)
{
    struct event_choice *choice = NEW(struct event_choice);
    choice->settings = settings;
    choice->tracepoints = tracepoints;
    choice->default_text = settings->events ?: machine_default_events(machine);

    struct warnings warnings = { 0 };
    event_list_parse(choice->default_text, &choice->defaults, &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        log_warning("%s", warnings.texts[i]);
    warnings_release(&warnings);
    machine_keep_warm(machine, &choice->defaults);
    if (group_plan_fit(machine, &choice->defaults).unschedulable)
        log_warning("a group of the default events needs more hardware counters than are free, and is not "
                    "counted: write smaller groups");
    return choice;
}

void event_choice_free(struct event_choice *choice)
{
    event_list_release(&choice->defaults);
    free(choice);
}

const struct event_list *event_choice_defaults(const struct event_choice *choice)
{
    return &choice->defaults;
}

/* Those of io.ociperf.events that the settings allow. */
static void read_annotation(struct event_choice *choice, uid_t owner, const char *text,
                            struct event_list *list, struct warnings *warnings)
{
    struct event_policy policy = event_choice_policy(choice->settings, owner);
    event_list_parse_in(event_catalog_of_host(), &policy, text, list, warnings);

    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct error error;
        if (warm_tracepoints_keep(choice->tracepoints, list->events[i], USE_COUNTING, &error) < 0) {
            warnings_add(warnings, "the event '%s' is ignored: %s", list->events[i]->name, error.text);
            event_unref(list->events[i]);
            continue;
        }
        list->groups[kept] = list->groups[i];
        list->events[kept++] = list->events[i];
    }
    list->count = kept;
}

void event_choice_for_new_run(struct event_choice *choice, const char *asked, struct run *run,
                              struct event_list *list)
{
    uid_t owner = run->container->uid;
    if (asked)
        read_annotation(choice, owner, asked, list, &run->warnings);
    run->config.has_own_events = list->count > 0;
    run->config.events = must_strdup(list->count > 0 ? asked : choice->default_text);
    if (list->count > 0)
        return;

    if (asked)
        warnings_add(&run->warnings,
                     "io.ociperf.events names no event that can be used, so the default ones count");
    for (size_t i = 0; i < choice->defaults.count; i++) {
        if (owner != 0 && choice->defaults.events[i]->reveals_host)
            continue;
        list->groups[list->count] = choice->defaults.groups[i];
        list->events[list->count++] = event_ref(choice->defaults.events[i]);
    }
}

void event_choice_for_restored_run(struct event_choice *choice, struct run *run, struct event_list *list)
{
    const struct run_config *config = &run->config;
    AUTO_EVENT_LIST struct event_list parsed = { 0 };
    struct warnings warnings = { 0 }; /* the run has had them */
    if (config->has_own_events)
        read_annotation(choice, run->container->uid, config->events, &parsed, &warnings);
    else if (config->events && !text_equal(config->events, choice->default_text))
        event_list_parse(config->events, &parsed, &warnings);
    warnings_release(&warnings);

    const struct event_list *known = parsed.count > 0 ? &parsed : &choice->defaults;
    for (size_t i = 0; i < run->counts.count; i++) {
        struct count *count = &run->counts.items[i];
        for (size_t j = 0; j < known->count; j++) {
            if (text_equal(known->events[j]->name, count->event->name)) {
                event_unref(count->event);
                count->event = event_ref(known->events[j]);
                list->groups[i] = known->groups[j];
            }
        }
        list->events[list->count++] = event_ref(count->event);
    }
}

int event_choice_prepare_sampling(struct event_choice *choice, const struct event *event, struct error *error)
{
    int r = warm_tracepoints_keep(choice->tracepoints, event, USE_SAMPLING, error);
    if (r < 0)
        error_prefix(error, "the event %s cannot be sampled", event->name);
    return r;
}
