/* Changing the settings of a running collector. */
#pragma once

#include "daemon/config/settings.h"

/*
 * Reads the flags and the file again, takes over the values that can change, and logs what it did. Gives
 * false, and changes nothing, if the file is bad. `containers_max` is max-containers as of the start.
 */
bool settings_reload(struct settings *settings, int argc, char **argv, uint64_t containers_max);
