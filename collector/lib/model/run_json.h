/* Runs and their parts in the form of schema/run.schema.json. */
#pragma once

#include "lib/model/run.h"

/* It names no neighbour that the viewer does not see. */
void run_put_json(const struct run *run, struct caller viewer, struct buffer *out, const char *key);

/* A copy of a stored run's JSON, with the members that were added since it was stored. */
char *run_json_complete(const char *stored, struct caller viewer);

/* Members that the state has too. */
void namespaces_put_json(const struct container *container, struct buffer *out);
void quality_put_json(unsigned quality, struct buffer *out);
void command_put_json(const struct run_command *command, struct buffer *out);

/* Members that a sample has too. */
void labels_put_json(const struct container *container, struct buffer *out);
void namespace_put_json(const char *kind, uint64_t device, uint64_t inode, struct buffer *out);
