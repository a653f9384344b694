/* How a runtime is told to call the hook. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"

#define HOOK_PROGRAM "ociperf-hook"

/* Of its --timeout. */
#define HOOK_TIMEOUT_MIN MILLISECOND
#define HOOK_TIMEOUT_MAX (10 * MINUTE)

/* Both paths are absolute. */
struct hook_entry {
    const char *program;
    const char *socket;
};

/* Fails if a runtime could not call the hook so. `program` may be NULL. */
int hook_entry_check(const struct hook_entry *entry, struct error *error);

/* The part of that which does not look for the program. */
int hook_entry_check_paths(const struct hook_entry *entry, struct error *error);

/* Adds the members "path" and "args", with `separator` between them. */
void hook_entry_put(const struct hook_entry *entry, const char *stage, const char *separator,
                    struct buffer *out);
