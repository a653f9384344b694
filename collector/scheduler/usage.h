/* A run's measures and its exit, from its account. */
#pragma once

#include "lib/accounting/accounts.h"
#include "lib/model/run.h"

/* Right after the account was opened. `first_pid` may be 0. */
void usage_begin(struct run *run, struct account *account, int cgroup_fd, pid_t first_pid);

/* For the last collector's account. One of layout 1 does not know the time that its run had before it. */
void usage_resume(struct run *run, struct account *account, uint64_t time_before);

/* After an update of the account. */
void usage_read(struct run *run, struct account *account);
