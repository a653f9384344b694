/* Whose rights the opener has. Failures are negative errno values. */
#pragma once

#include "opener/scope.h"

/*
 * Takes all of the owner's ids, as FUSE demands, and gives up each capability that /proc does not need. If
 * the cgroup's processes are in a user namespace that the owner made, it joins that: the owner's FUSE mounts
 * and subordinate ids count only there.
 */
int identity_become(const struct opener_scope *scope);
