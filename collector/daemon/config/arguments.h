/* ociperfd's command line. */
#pragma once

#include "daemon/config/settings.h"

#define KEEP_GOING (-1)

/* Reads the flags and the configuration file. Gives KEEP_GOING, or the status to exit with. */
int arguments_read(int argc, char **argv, struct settings *settings);
