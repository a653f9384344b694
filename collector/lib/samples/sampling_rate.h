#pragma once

#include <stdint.h>

struct sampling_rate {
    uint64_t frequency;
    uint64_t stack_size; /* of the copy of the user stack; 0 for samples without stacks */

    /* For context switches: the start of an off-CPU recording. The frequency is then of a thread's captures.
     */
    uint64_t off_cpu_began;
};
