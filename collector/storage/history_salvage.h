/* Replacing a history that SQLite cannot use. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>

/*
 * Sets the file aside, and logs that with the reason. With `keep_runs`, a new one takes its place that has
 * every run which can still be read. On failure nothing has changed.
 */
int history_replace(const char *path, bool keep_runs, const struct error *reason);
