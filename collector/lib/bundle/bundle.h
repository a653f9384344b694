/* An OCI bundle's config.json on disk. */
#pragma once

#include "lib/base/error.h"
#include "lib/bundle/hook_entry.h"

/* Adds the hooks, or takes them out if `entry` is NULL. Adds what it did to `report`. */
int bundle_update(const char *directory, const struct hook_entry *entry, struct buffer *report,
                  struct error *error);
