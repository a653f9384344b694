/* What the collector, the launcher and its programs keep. docs/reference/security.md gives the reasons. */
#pragma once

#include "daemon/config/settings.h"

#include <sys/types.h>

/* Call it before any thread starts, and after the BPF program is loaded: the filter then allows no other. */
int lockdown_collector(const struct settings *settings, bool uses_bpf, pid_t launcher, struct error *error);
int lockdown_launcher(const struct settings *settings, struct error *error);

/* In the launcher's child, just before it executes that program. Failures are negative errno values. */
int lockdown_before_adoption(uid_t owner);
int lockdown_before_worker(void);
