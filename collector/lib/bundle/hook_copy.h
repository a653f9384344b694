/* A hook on the host, for programs that run from an image. */
#pragma once

#include "lib/base/error.h"

/* Makes `path` a copy of the hook beside this program. It is whole at every moment, even after a power cut.
 */
int hook_copy(const char *path, struct error *error);
