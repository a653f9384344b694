/* How large a request, its texts and a profile may be. */
#pragma once

#include "lib/base/macros.h"

#include <stdint.h>

#define PROFILE_DATA_MAX (16 * MIB)

/* About so much of a query's stored profiles or slices is in the collector at once. */
#define PROFILE_PAGE_BYTES MIB

/* A member that is 0 stands for the most that is possible. */
struct size_limits {
    uint64_t request;
    uint64_t name; /* an image may have twice as much */
    uint64_t label_value;
    uint64_t labels;
};

/* Of the copy of a stack in a sample. A record of the kernel's has less than 64 KiB. */
#define STACK_SIZE_MAX (60 * KIB)
