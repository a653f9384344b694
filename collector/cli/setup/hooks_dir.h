/* The two files in a hooks.d folder, which podman and CRI-O read. Each call adds what it did to `report`. */
#pragma once

#include "lib/base/error.h"
#include "lib/bundle/hook_entry.h"

int hooks_dir_install(const char *directory, const struct hook_entry *entry, struct buffer *report,
                      struct error *error);
int hooks_dir_remove(const char *directory, struct buffer *report, struct error *error);
