#include "lib/model/event.h"

#include "lib/base/memory.h"

#include <stdlib.h>
#include <string.h>

struct event *event_new(const char *name)
{
    size_t size = strlen(name) + 1;
    struct event *event = must_calloc(1, sizeof *event + size);
    memcpy(event->name, name, size);
    return event;
}

struct event *event_ref(struct event *event)
{
    references_take(&event->references);
    return event;
}

void event_unref(struct event *event)
{
    if (event && references_drop(&event->references)) {
        free(event->encodings);
        free(event);
    }
}

void event_add_encoding(struct event *event, struct encoding encoding)
{
    event->encodings = must_realloc(event->encodings, event->encoding_count + 1U, sizeof encoding);
    event->encodings[event->encoding_count++] = encoding;
}

bool event_attr(const struct event *event, int cpu, struct perf_event_attr *ret)
{
    for (size_t i = 0; i < event->encoding_count; i++) {
        const struct encoding *encoding = &event->encodings[i];
        if (cpu >= 0 && encoding->cpus && !CPU_ISSET((size_t)cpu, encoding->cpus))
            continue;
        *ret = (struct perf_event_attr){
            .type = encoding->type,
            .config = encoding->config[0],
            .config1 = encoding->config[1],
            .config2 = encoding->config[2],
            .exclude_user = event->exclude_user,
            .exclude_kernel = event->exclude_kernel,
            .exclude_hv = event->exclude_user || event->exclude_kernel,
        };
        return true;
    }
    return false;
}

static bool has_type(const struct event *event, uint32_t type)
{
    return event->encoding_count > 0 && event->encodings[0].type == type;
}

bool event_is_tracepoint(const struct event *event)
{
    return has_type(event, PERF_TYPE_TRACEPOINT);
}

bool event_counts_switches(const struct event *event)
{
    return has_type(event, PERF_TYPE_SOFTWARE) &&
           event->encodings[0].config[0] == PERF_COUNT_SW_CONTEXT_SWITCHES && !event->exclude_kernel;
}

bool event_is_clock(const struct event *event)
{
    return has_type(event, PERF_TYPE_SOFTWARE) && (event->encodings[0].config[0] == PERF_COUNT_SW_CPU_CLOCK ||
                                                   event->encodings[0].config[0] == PERF_COUNT_SW_TASK_CLOCK);
}

bool event_needs_counter(const struct event *event)
{
    return event->needs_counter;
}

void event_list_release(struct event_list *list)
{
    while (list->count > 0)
        event_unref(list->events[--list->count]);
}
