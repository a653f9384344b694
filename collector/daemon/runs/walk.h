/* A visit to every running run, in slices, so that the loop serves requests in between. */
#pragma once

#include "daemon/runs/watches.h"

struct walk;

/* `visit` may end its watch. `done` may be NULL. */
int walk_new(sd_event *loop, struct watches *watches, const char *name,
             void (*visit)(struct watch *watch, void *userdata), void (*done)(void *userdata), void *userdata,
             struct walk **ret, struct error *error);
void walk_free(struct walk *walk);

/* From the first run, also if it is under way. */
void walk_start(struct walk *walk);
bool walk_is_under_way(const struct walk *walk);
