#include "lib/text/near_matches.h"

#include "lib/base/buffer.h"
#include "lib/base/macros.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Levenshtein's, without regard to case. Neither string is longer than NEAR_NAME_MAX. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[NEAR_NAME_MAX + 1];
    size_t b_length = strlen(b);

    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0];
        row[0] = i + 1;
        for (size_t j = 0; j < b_length; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            size_t inserted = MIN(row[j], row[j + 1]) + 1;
            diagonal = row[j + 1];
            row[j + 1] = MIN(replaced, inserted);
        }
    }
    return row[b_length];
}

/* SIZE_MAX if the candidate is not near. */
static size_t distance_to(const struct near_matches *near, const char *candidate)
{
    size_t length = strlen(near->word), candidate_length = strlen(candidate);
    size_t slips =
        MAX(length, candidate_length) < NEAR_NAME_MAX ? edit_distance(near->word, candidate) : SIZE_MAX;
    if (slips <= 1 + length / 4 && candidate_length > 0)
        return slips;
    return near->or_containing && strstr(candidate, near->word) ? candidate_length - length : SIZE_MAX;
}

void near_matches_consider(struct near_matches *near, const char *candidate)
{
    for (size_t i = 0; i < near->count; i++)
        if (strncmp(near->names[i], candidate, NEAR_NAME_MAX) == 0)
            return;

    size_t distance = distance_to(near, candidate);
    if (distance >= (near->count == NEAR_MATCHES_MAX ? near->distances[near->count - 1] : SIZE_MAX))
        return;
    near->count = MIN(near->count + 1, NEAR_MATCHES_MAX);
    size_t at = near->count - 1;
    for (; at > 0 && near->distances[at - 1] > distance; at--) {
        memcpy(near->names[at], near->names[at - 1], sizeof near->names[at]);
        near->distances[at] = near->distances[at - 1];
    }
    snprintf(near->names[at], sizeof near->names[at], "%.*s", NEAR_NAME_MAX, candidate);
    near->distances[at] = distance;
}

char *near_matches_question(const struct near_matches *near)
{
    if (near->count == 0)
        return NULL;
    struct buffer text = { 0 };
    buffer_add_format(&text, "did you mean '%s'", near->names[0]);
    for (size_t i = 1; i < near->count; i++)
        buffer_add_format(&text, "%s'%s'", i + 1 < near->count ? ", " : " or ", near->names[i]);
    buffer_add_char(&text, '?');
    return buffer_take(&text);
}
