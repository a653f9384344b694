/*
 * Not waiting for a collector that is known to be stuck. A hook that waited in vain leaves a file which only
 * its own user's hooks believe, and only while connections still wait in the socket's backlog.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct stall {
    char *path;
    bool is_known;
    uint64_t since; /* on the wall clock; now, unless it is known */
};

/* Before connecting. */
void stall_look_up(const char *socket_path, struct stall *ret);

/* Shortens a hook's deadline by the time for which the collector has been stuck. */
uint64_t stall_deadline(const struct stall *stall, uint64_t deadline);

/* With the result of the request. It releases `stall`. */
void stall_conclude(struct stall *stall, int result);
