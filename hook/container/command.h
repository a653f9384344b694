/* What a container runs, and where, from its bundle. Its arguments can hold secrets, and never leave the
 * hook. */
#pragma once

#include "common/state.h"

#include <sha2.h>

struct container_command {
    char *program;                            /* NULL if the command is unknown */
    char sha256[SHA256_DIGEST_STRING_LENGTH]; /* of all arguments, each with a NUL after it */
    char *rootfs;                             /* as the bundle writes it, or NULL */
    char *problem;                            /* why the bundle could not be read, or NULL */
};

struct container_command command_read(const struct state *state, uint64_t deadline);
