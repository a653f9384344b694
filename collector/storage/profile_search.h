/* Which stored profiles a query means. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/caller.h"
#include "lib/protocol/profile_part.h"

/* The most that one search gives; it keeps the latest. */
#define FOUND_PROFILES_MAX 1000
#define FOUND_BYTES_MAX (64 * MIB)

struct profile_folder;

/* Exactly one of `container` and `image` is set. */
struct profile_query {
    const char *container; /* as people name one; it gives the latest run's */
    uint64_t
        started; /* if it is not 0, `container` is an exact id, and this its run's start in microseconds */
    const char *image; /* a reference or an image id; it gives all runs' */
    struct caller caller;

    /* On the wall clock. With either, it gives only profiles that have no slices, and overlap that time. */
    uint64_t from;  /* or 0 */
    uint64_t until; /* or 0 or UINT64_MAX */

    /* These narrow an image's runs. */
    size_t limit; /* of the runs, with the running ones; 0 for none */
    const uint64_t
        *running; /* the starts, in microseconds, of the runs that the caller takes from recordings */
    size_t running_count;
};

struct profile_findings {
    struct profile_part **parts; /* of this page, oldest first; the store's, so take references */
    size_t count;
    size_t unread_count; /* of the profiles on later pages */

    /* These hold once none is unread. */
    int failure; /* -ENOENT if nothing matches, and -ENODATA if it is known to be lost */
    struct error error;
    size_t left_out; /* past the limits, damaged, or removed between two pages */

    /* The search's own. */
    uint64_t *unread; /* the profiles' numbers, latest first */
    bool has_read_any;
};

/* Reads the next page of about 1 MiB from the disk into `findings`, which starts zeroed. */
void profile_folder_search(struct profile_folder *folder, const struct profile_query *query,
                           struct profile_findings *findings);

void profile_findings_drop_page(struct profile_findings *findings);
void profile_findings_release(struct profile_findings *findings);
