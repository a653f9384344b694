/* A container's root folder, which outlives its processes. Any container may be profiled continuously. */
#pragma once

#include "common/state.h"
#include "lib/text/warnings.h"

/* An O_PATH descriptor. Else -1, with a warning if the container asks for a profile. `rootfs` may be NULL. */
int root_open(const struct state *state, const char *rootfs, uint64_t deadline, struct warnings *warnings);
