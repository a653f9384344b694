/* The syntax of the configuration file, which the collector and the wrapper both read. */
#pragma once

#include "lib/base/error.h"

#define CONFIG_DEFAULT_PATH "/etc/ociperf/ociperf.conf"
#define CONFIG_SIZE_MAX (256 * KIB)

/* Where the first line starts: after a byte order mark, if there is one. */
char *config_text_start(char *text);

/* Cuts the next line off `*rest`, in place. NULL at the end. */
char *config_text_line(char **rest);

/* Splits a line in place. 1 with a key and its value, 0 for a blank line or a comment. */
int config_text_split(char *line, char **ret_key, char **ret_value, struct error *error);
