/* Finding the real runtime, and becoming it. */
#pragma once

#include "lib/base/error.h"

/* Runs `chosen`, or if that is NULL runc or crun, with the arguments of `argv`. Returns only on failure. */
int runtime_become(const char *chosen, char **argv, struct error *error);
