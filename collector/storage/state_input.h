/* Reading the state's format, a line at a time: docs/internals/storage.md. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/saved.h"

/* A file past either is set aside like a damaged one. */
#define STATE_SIZE_MAX (1024 * MIB)
#define STATE_LINE_MAX (4 * MIB)

/* All or nothing. -EPROTONOSUPPORT for a newer version, else -EBADMSG. The events have only their names. */
int saved_state_parse(const char *bytes, size_t length, struct saved_state *ret, struct error *error);
