/* Values as people type them. Letter case and surrounding spaces do not matter. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* true/1/yes/on or false/0/no/off. */
int parse_boolean(const char *text, bool *ret, struct error *error);

/* A whole decimal number from `least` to `most`. */
int parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *ret, struct error *error);

/* 4096, 64KiB, 2M or 1 GB, as bytes from `least` to `most`. Every unit is a power of 1024. */
int parse_size(const char *text, uint64_t least, uint64_t most, uint64_t *ret, struct error *error);

/* 200ms, 1.5s, 2m, 1h30m, 7d, or a bare number of seconds; as nanoseconds from `least` to `most`. */
int parse_duration(const char *text, uint64_t least, uint64_t most, uint64_t *ret, struct error *error);

struct duration_text {
    char text[32];
};

/* The shortest form that parse_duration reads back, to the microsecond. */
struct duration_text format_duration(uint64_t duration);
