/*
 * Follows the links of /proc/PID/map_files, which takes capabilities in the host's user namespace. An
 * ordinary user's opener has none there, so a child process keeps them and does only this. Failures are
 * negative errno values.
 */
#pragma once

#include "opener/scope.h"

#include <stdint.h>

/* Forks. Call it with the owner's ids, before any thread starts. */
int links_start_finder(const struct opener_scope *scope);

/* An O_PATH descriptor, which grants nothing: opening it is checked against the caller's own rights. */
int links_find(int member, uint64_t start, uint64_t end);
