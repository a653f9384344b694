/* Which cgroups a user other than root may register. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/registration.h"

/*
 * Checks that the cgroup's descriptor is of a cgroup at or below one that is delegated to the run's owner,
 * and that its path and first process are as claimed. The user's descriptor is replaced by one of the
 * collector's own, or on failure by -1: in the user's mount namespace anything may be mounted on the cgroup's
 * files.
 */
int delegation_check(struct registration *registration, struct error *error);
