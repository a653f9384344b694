/* Long work on the event loop: its handler does one slice in each turn, for as long as the source is on. */
#pragma once

#include <systemd/sd-event.h>

/*
 * The source starts off. It is a timer that is always due, because a deferred source that stays on goes
 * before all later sources of its priority, every time.
 */
static inline int slices_add(sd_event *loop, sd_event_source **ret, sd_event_time_handler_t handler,
                             void *userdata)
{
    int r = sd_event_add_time(loop, ret, CLOCK_MONOTONIC, 0, 1, handler, userdata);
    return r < 0 ? r : sd_event_source_set_enabled(*ret, SD_EVENT_OFF);
}
