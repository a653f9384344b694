/* The configuration file: `key = value` lines, as people save them. See docs/reference/configuration.md. */
#pragma once

#include "daemon/config/settings.h"
#include "lib/text/config_text.h"

/* `overridden` has a bit for each place in all_settings whose lines are checked, but not used. */
int config_parse(const char *path, const char *bytes, size_t length, uint64_t overridden,
                 struct settings *settings, struct error *error);

/* With a NULL `path` it reads the default file, if there is one. */
int config_read(const char *path, uint64_t overridden, struct settings *settings, struct error *error);
