/* The files in which runtimes keep a container's state. */
#pragma once

#include "common/state.h"

/* A container with a larger file is not adopted. */
#define RUNTIME_FILE_MAX (16 * MIB)

/* Reads ROOT/ID, whichever runtime made it. -ENOENT if it holds no container's state. */
int runtime_read_state(const char *directory, const char *id, struct state *ret, struct error *error);

/* Each adds what one file says to `state`, which is to be released even after a failure. */
int runc_parse_state(const char *text, size_t length, struct state *state, struct error *error);
int crun_parse_status(const char *text, size_t length, struct state *state, struct error *error);
int crun_parse_config(const char *text, size_t length, struct state *state, struct error *error);
