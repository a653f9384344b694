/* Keeps a stage's promise when all else fails: a hook that fails or hangs takes its container with it. */
#pragma once

#include <stdint.h>

/* From here on the process exits 0 if it crashes or is signalled, and after `timeout` at the latest. */
void fail_open_arm(uint64_t timeout);
