/* The hook's entries in the text of a bundle's config.json. Every other byte stays as it is. */
#pragma once

#include "lib/base/error.h"
#include "lib/bundle/hook_entry.h"

/* Takes out all of ociperf's entries, then adds `entry` unless it is NULL. */
int bundle_hooks_set(struct buffer *config, const struct hook_entry *entry, struct error *error);
