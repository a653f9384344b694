/*
 * containerd does not pass a pod's annotations on to its containers. For those that started without it,
 * ociperf-nri leaves them beside the collector's socket, as {"SANDBOX ID": {"KEY": "VALUE"}}.
 */
#pragma once

#include "common/state.h"

#define POD_ANNOTATIONS_FILE_SUFFIX ".pods"
#define POD_ANNOTATIONS_FILE_MAX (4 * MIB)

/* Adds those that the container lacks. */
void pod_annotations_add(const char *socket_path, const struct state *state);
