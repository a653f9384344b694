/* Profiles as gzipped pprof. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/profile/profile.h"

/* Only the stacks: the form in which a profile leaves the worker, and is stored. */
void pprof_write_stacks(const struct profile *profile, struct buffer *out);

/* Adds such stacks to the profile. The bytes are untrusted; if they are malformed, nothing is added. */
int pprof_read_stacks(const void *bytes, size_t size, struct profile *profile, struct error *error);

struct profile_report;

/* For other tools: every frame has a name, every sample the container's labels, and comments the quality. */
void pprof_write_report(const struct profile_report *report, struct buffer *out);
