/* Answering a query from the history's database. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/caller.h"
#include "lib/model/run.h"
#include "storage/history_filter.h"

#define HISTORY_ANSWER_MAX (32 * MIB)

struct history_findings {
    int failure; /* -ENOENT for an unknown container or image */
    struct error error;
    bool has_suggestion; /* the error names near matches */
    bool is_behind;      /* some of the caller's runs could not be written yet */
    bool met_damage;     /* runs that it would have looked at may be lost */
    bool is_too_large;   /* older runs are left out, for HISTORY_ANSWER_MAX */
    char **runs;         /* in JSON, the last to be shown first */
    size_t count;

    /* For a container: how well it matches, as by naming_rank, and which run it is. */
    unsigned rank;
    struct run_record record;
    bool is_contested; /* as by lookup_is_contested */
};

void history_findings_release(struct history_findings *findings);

/* -ENOTUNIQ if the text by which the registry found `known` also fits a stored run of another owner. */
int history_findings_contest(const struct history_findings *findings, const char *typed, struct caller caller,
                             struct run_record known, struct error *error);

/* A failure of the database stays in `file`. */
void history_lookup(struct database *file, const struct history_query *query, uint64_t oldest_end,
                    struct history_findings *findings);
