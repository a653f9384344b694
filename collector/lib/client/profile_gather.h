/* Merges the items of the reply to a `profile` request. It does no input or output of its own. */
#pragma once

#include "lib/profile/report.h"

struct profile_gather *profile_gather_new(void);
void profile_gather_free(struct profile_gather *gather);
DEFINE_AUTO(profile_gather, profile_gather_free)

/* Before the first item: each stack is to keep its container. */
void profile_gather_keep_containers(struct profile_gather *gather);

/* Passes over items other than `profile`, `data` and `range`. */
void profile_gather_take(struct profile_gather *gather, json_object *item);

/*
 * After the last item: hands over the runs that sampled the same event as the latest one. Its warnings name
 * the runs that were left out. Fails if no run could be read.
 */
int profile_gather_finish(struct profile_gather *gather, struct profile_report **ret, struct error *error);
