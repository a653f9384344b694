/* How far each client that pulls all containers' profiles has come. */
#pragma once

#include "lib/base/clock.h"

#define PULLERS_MAX 256

/* A backlog that is too large to answer in time must not fail every later pull. */
#define PULLER_MEMORY HOUR

struct position {
    uint64_t cursor;
    uint64_t until; /* on the wall clock; 0 for a puller that is new or forgotten */
};

struct puller;

/* Waits briefly for the end of this puller's previous pull. NULL if that goes on, or all others are busy. */
struct puller *puller_begin(const char *key, struct position *ret);

/* Where it will stand if the answer arrives. */
void puller_propose(struct puller *puller, struct position position);

void puller_end(struct puller *puller, bool has_arrived);
