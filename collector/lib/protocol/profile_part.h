/* One run's profile as the collector passes it on, unparsed. It does not change once it is made. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/base/references.h"
#include "lib/protocol/size_limits.h"

struct profile_part {
    struct references references;
    char *header;       /* a JSON object on one line: schema/profile.schema.json */
    struct buffer data; /* gzipped pprof, or empty if there are no samples */
};

struct profile_part *profile_part_ref(struct profile_part *part);
void profile_part_unref(struct profile_part *part);
DEFINE_AUTO(profile_part, profile_part_unref)
