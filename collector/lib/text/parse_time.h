/* A moment as people type it. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>

/*
 * A duration before `now` (90m), the latest such time of day (03:10), or a date with or without a time, as
 * RFC 3339 and `date` write it. Without a zone it is local time. `now` and the result are on the wall clock.
 */
int parse_time(const char *text, uint64_t now, uint64_t *ret, struct error *error);
