/* The events that have the same name and numbers on every machine: software, hardware and cache events. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct generic_event {
    char name[32];
    const char *alias;
    uint32_t type;
    uint64_t config;
};

/* `cursor` starts at 0. */
bool generic_event_next(size_t *cursor, struct generic_event *ret);
bool generic_event_find(const char *name, struct generic_event *ret);
