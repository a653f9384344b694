/* The collector as a service of systemd. Without systemd none of this does anything. */
#pragma once

#include "daemon/config/settings.h"

#include <systemd/sd-event.h>

/* Checks an activated socket, and makes its path the `socket` setting. */
int service_use_activated_socket(struct settings *settings, struct error *error);

/* Says that the collector is ready. From now on the loop feeds the watchdog. */
void service_ready(sd_event *loop);

/* The line that `systemctl status` shows. It is sent only when it changes. */
void service_status(size_t containers);

void service_stopping(void);
