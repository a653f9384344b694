/*
 * The hook's two requests to the collector. Each logs the warnings that come back, and gives -EREMOTEIO if
 * the collector said no, or -EBUSY if it said to try again.
 */
#pragma once

#include "container/container.h"

enum origin {
    ORIGIN_PRESTART,
    ORIGIN_ADOPT,
    ORIGIN_RECHECK /* adoption of one that was probably heard of, so its warnings are not logged again */
};

int request_register(const char *socket_path, enum origin origin, const struct state *state,
                     struct container *container, uint64_t deadline, struct error *error);
int request_finish(const char *socket_path, const char *id, uint64_t deadline, struct error *error);
