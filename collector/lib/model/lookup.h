/*
 * Which run a person means by CONTAINER, in any source of records: an exact id, else an exact name, else an
 * id's prefix, among the caller's own runs first. Of the runs that match it is the running one, else the
 * latest. Runs that the caller does not see do not exist. Owners choose their ids and names, so none goes
 * before another, unless it is the caller: a text that fits the runs of two is ambiguous.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/model/naming.h"
#include "lib/model/run.h"

#define LOOKUP_LISTED_MAX 8

struct lookup_match {
    struct run_record record;
    uint64_t key; /* by which its source finds it again */
};

struct lookup {
    const char *typed;
    struct caller caller;
    bool may_lack_matches; /* the source stopped at a limit */

    struct lookup_match *matches; /* the best so far, in the order of their offers */
    size_t count;
    enum name_match kind;
    unsigned rank; /* as by naming_rank */

    struct container **claimants; /* one for each other owner that has such an id, short id or name */
    size_t claimant_count;
};

/* It borrows the text. After OWNER_PREFIX, its caller is that owner, if the real one may see their runs. */
struct lookup lookup_start(const char *typed, struct caller caller);

void lookup_release(struct lookup *lookup);
#define AUTO_LOOKUP __attribute__((cleanup(lookup_release)))

/* Takes its own reference, if it keeps the record. */
void lookup_offer(struct lookup *lookup, struct run_record record, uint64_t key);

/* Whether the text fits runs of several other owners, and none of the caller's. */
bool lookup_is_contested(const struct lookup *lookup);

/* For a lookup with at least one match. -ENOTUNIQ lists the containers that it could mean. */
int lookup_choose(const struct lookup *lookup, const struct lookup_match **ret, struct error *error);
