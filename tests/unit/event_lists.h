/* What a list of events is read as. */
#pragma once

#include "events/event_list.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* `warning` is part of the only warning, or NULL if there is none. */
static inline void assert_parsed_in(struct event_catalog *catalog, const struct event_policy *policy,
                                    const char *text, const char *names, const char *warning)
{
    AUTO_EVENT_LIST struct event_list list = { 0 };
    AUTO_BUFFER struct buffer joined = { 0 };
    struct warnings warnings = { 0 };

    event_list_parse_in(catalog, policy, text, &list, &warnings);
    for (size_t i = 0; i < list.count; i++)
        buffer_add_format(&joined, "%s%s", i > 0 ? " " : "", list.events[i]->name);
    assert_string_equal(buffer_text(&joined), names);
    assert_int_equal(warnings.count, warning != NULL);
    if (warning && !strstr(warnings.texts[0], warning))
        fail_msg("'%s' lacks '%s'", warnings.texts[0], warning);
    warnings_release(&warnings);
}
