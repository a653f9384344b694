/* Seeded random input for property tests: the same on every machine and in every run. */
#pragma once

#include "lib/base/macros.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The state is the seed at first: struct random random = { 1 }; */
struct random {
    uint64_t state;
};

/* From `least` to `most`, which are less than 2^48 apart. The low bits of this generator are weak. */
static inline uint64_t random_between(struct random *random, uint64_t least, uint64_t most)
{
    random->state = random->state * UINT64_C(6364136223846793005) + 1;
    return least + (uint64_t)((unsigned __int128)random->state * (most - least + 1) >> 64);
}

#define RANDOM_PICK(random, array) ((array)[random_between(random, 0, ARRAY_SIZE(array) - 1)])

/* Any bytes, mixed with characters that are hard to hit by chance. Ends them with a NUL; gives the length. */
static inline size_t random_bytes(struct random *random, char *out, size_t size)
{
    static const char *const pieces[] = {
        "a", "\"", "\\",       "\n",           "\x1b[2J",      "é",
        "€", "😀",  "\xc2\x9b", "\xe2\x80\xa8", "\xed\xa0\x80", "\xf4\x90\x80\x80"
    };
    size_t length = random_between(random, 0, size - 1);

    for (size_t used = 0; used < length;) {
        const char *piece = RANDOM_PICK(random, pieces);
        if (random_between(random, 0, 2) == 0)
            out[used++] = (char)random_between(random, 0, UINT8_MAX);
        while (*piece && used < length)
            out[used++] = *piece++;
    }
    out[length] = '\0';
    return length;
}
