/* "Did you mean": the few names that are a typing slip away from a word. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NEAR_MATCHES_MAX 4
#define NEAR_NAME_MAX 128 /* a longer name is no slip away from anything, and is cut */

/* Set the first two, and zero the rest. */
struct near_matches {
    const char *word;
    bool or_containing; /* a name that contains the word is near too */
    size_t count;
    char names[NEAR_MATCHES_MAX][NEAR_NAME_MAX + 1]; /* the nearest first */
    size_t distances[NEAR_MATCHES_MAX];
};

void near_matches_consider(struct near_matches *near, const char *candidate);

/* "did you mean 'a' or 'b'?", to free, or NULL if none is near. */
char *near_matches_question(const struct near_matches *near);
