/* `samples -o`: a perf.data file, as in the kernel's tools/perf/Documentation/perf.data-file-format.txt. */
#pragma once

#include "cli/common/stream.h"

/* Like stream_follow, for a request that asks for perf's records. */
int perf_data_record(const struct invocation *invocation, struct buffer *request, uint64_t duration,
                     const char *name);
