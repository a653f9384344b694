/*
 * The hook as a runtime calls it. Of the 1.4 ms that both stages add to a start, about 0.3 is the request,
 * 0.25 opening the counters, 0.15 checking the cgroup, 0.1 the namespaces, and 0.15 to 0.3 poststop. Putting
 * off poststop's final read until the runtime has exited gains nothing.
 */
#pragma once

#include "options.h"

#include <stdbool.h>

/* Runs prestart or poststop. Nothing that goes wrong is the container's concern, so there is no result. */
void stage_run(const struct options *options);

/* With no known command: whether the caller is a runtime, to which a usage error would be a failed hook. */
bool stage_has_state_waiting(void);
