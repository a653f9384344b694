/*
 * A process that starts programs for the collector, which itself never calls execve. It takes only fixed
 * requests, and it and its children end with the collector.
 */
#pragma once

#include "daemon/config/settings.h"

#include <sys/types.h>

struct launcher;

/* Forks. Call it before any thread starts, and before opening what the children should not have. */
int launcher_start(const struct settings *settings, struct launcher **ret, struct error *error);
void launcher_free(struct launcher *launcher);
pid_t launcher_pid(const struct launcher *launcher);

/* Lets a stopped launcher go on. Fails if it has ended: the collector has no rights to start another. */
int launcher_check(const struct launcher *launcher, struct error *error);

/* Has adoption begin, or if it has, try the refused containers again. It does not wait. */
int launcher_adopt(struct launcher *launcher, struct error *error);

/* Each gives the channel to the new process at once. If that cannot be started, the channel soon closes. */
int launcher_start_worker(struct launcher *launcher, struct error *error);
int launcher_start_symbolizer(struct launcher *launcher, struct error *error);
int launcher_start_opener(struct launcher *launcher, int cgroup_fd, int root_fd, uid_t owner,
                          struct error *error);
int launcher_start_inspector(struct launcher *launcher, int cgroup_fd, int root_fd, uid_t owner,
                             struct error *error);

void launcher_kill_worker(struct launcher *launcher);

/* In case a signal has stopped it. */
void launcher_continue_worker(struct launcher *launcher);
