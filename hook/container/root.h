/* A container's root folder, which outlives its processes. Any container may be profiled continuously. */
#pragma once

#include "common/state.h"
#include "container/command.h"
#include "lib/text/warnings.h"

/* An O_PATH descriptor. Else -1, with a warning if the container asks for a profile. */
int root_open(const struct state *state, const struct container_command *command, uint64_t deadline,
              struct warnings *warnings);
