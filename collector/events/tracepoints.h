/* Tracepoints' numbers. None is kept: a module or a probe that goes leaves its number to another. */
#pragma once

#include "events/name_list.h"
#include "lib/base/error.h"

/* Gives the folder `events` of the first root that has one, to free. `roots` ends in NULL. */
int tracepoints_folder(const char *const *roots, char **ret, struct error *error);

/* `name` is SYSTEM:EVENT. */
int tracepoint_id(const char *folder, const char *name, uint64_t *ret);

/* Adds SYSTEM:EVENT for each event of a system that the folder lists. */
void tracepoints_of_system(const char *folder, const char *system, struct name_list *list);

/* Considers the events of the system that is nearest to the word's. */
void tracepoints_consider(const char *folder, struct near_matches *nearest);
