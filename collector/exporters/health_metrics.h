/* The series on the collector itself. */
#pragma once

#include "lib/model/snapshot.h"

void health_metrics_put(const struct health *health, struct buffer *out);
