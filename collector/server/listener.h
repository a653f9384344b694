/* The listening socket and its file. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* Gives a descriptor. A socket file that a dead collector left is replaced; anything else at `path` is not.
 */
int listener_open(const char *path, mode_t mode, struct error *error);

/* Whether a client would find no socket at `path`, or one at which nobody listens. */
bool listener_is_gone(const char *path);
