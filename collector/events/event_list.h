/* Lists of events as people type them. */
#pragma once

#include "events/event_policy.h"
#include "lib/text/warnings.h"

/* What is read of one list, whether it can be used or not. With the suggestions, this bounds the work. */
#define EVENT_ITEMS_MAX 128
#define EVENT_SUGGESTIONS_MAX 4

/* Adds the events of `text` to `list`. Each that cannot be used costs a warning, and nothing else. */
void event_list_parse(const char *text, struct event_list *list, struct warnings *warnings);

/* The same for any machine's catalog. A NULL `policy` allows all. */
void event_list_parse_in(struct event_catalog *catalog, const struct event_policy *policy, const char *text,
                         struct event_list *list, struct warnings *warnings);
