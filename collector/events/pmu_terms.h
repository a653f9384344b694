/* The text between the slashes of pmu/term=value,.../. Nothing here reads a file. */
#pragma once

#include "events/pmu.h"
#include "lib/base/error.h"

#define EVENT_LABEL_MAX 64

struct pmu_terms {
    uint64_t config[3];
    char label[EVENT_LABEL_MAX + 1]; /* from name=, or empty */
};

/* The PMU must be described. A later term replaces the bits of an earlier one, or of an alias. */
int pmu_terms_parse(const struct pmu *pmu, const char *text, struct pmu_terms *ret, struct error *error);

/* Puts `value` in the bits that a format such as "config:0-7,32-35" names. -ERANGE if it does not fit. */
int pmu_format_apply(const char *format, uint64_t value, uint64_t config[3]);

/* r11 or r0x11. */
bool raw_event_parse(const char *text, uint64_t *ret);
