/* Keeps the machine's list of CPUs true as they come and go. */
#pragma once

#include "lib/kernel/cpus.h"
#include "lib/kernel/descriptors.h"

#include <systemd/sd-event.h>

struct hotplug;

/* The list's own descriptors come off the budget's limit. `on_change` is not called for the first list. */
struct hotplug *hotplug_new(sd_event *loop, struct online_cpus *cpus, struct descriptor_budget *budget,
                            void (*on_change)(void *userdata), void *userdata);
void hotplug_free(struct hotplug *hotplug);

/* Looks which CPUs are online. */
void hotplug_check(struct hotplug *hotplug);
