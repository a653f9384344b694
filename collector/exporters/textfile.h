/*
 * The file that node_exporter serves. docs/reference/metrics.md lists its series. Values are summed over the
 * CPUs: a series for each would multiply what Prometheus stores.
 */
#pragma once

#include "exporters/series_limit.h"

/* A zeroed struct is at the start. Release its choice. */
struct textfile_cursor {
    size_t family;
    enum measure measure; /* in the families that have a metric for each */
    size_t item;
    struct series_choice choice;
};

/* Adds one metric of one container or image. False once only the collector's own series are left. */
bool textfile_put_next(const struct snapshot *snapshot, struct textfile_cursor *cursor, struct buffer *out);

int textfile_write(const struct snapshot *snapshot, const char *path);
