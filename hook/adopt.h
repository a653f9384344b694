/* Registering the containers that are already running. */
#pragma once

#include "options.h"
#include "requests.h"

#include <dirent.h>

/* The rest is left out, with an error. */
#define ADOPT_DIRECTORIES_MAX 65536

/* False if something could not be read or registered. It has then been logged. */
bool adopt_all(const struct options *options);

/* The runtimes' state directories in turn, and then NULL. */
const char *adopt_root(const struct options *options, size_t index);
bool adopt_may_hold_state(const struct dirent *entry);
bool adopt_is_running(const struct state *state);

/* For qsort, on states. Of two containers in one cgroup, the one that came first keeps it. */
int adopt_compare_age(const void *left, const void *right);

/* Tries again while the collector is busy. With NO_DEADLINE, it also waits for one that is absent. */
int adopt_register(const char *socket_path, enum origin origin, const struct state *state,
                   struct container *container, uint64_t deadline, struct error *error);
