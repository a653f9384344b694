/* A query of the history, and the statement that reads all the caller's runs within its times. */
#pragma once

#include "lib/model/caller.h"
#include "storage/history_file.h"

/* In SQL, for a run whose JSON is valid. Each is null if it is in no pod. */
#define HISTORY_NAMESPACE "json_extract(run, '$.pod.namespace')"
#define HISTORY_POD_AND_NAME "(json_extract(run, '$.pod.name') || '/' || name)"
#define HISTORY_FULL_NAME "(" HISTORY_NAMESPACE " || '/' || " HISTORY_POD_AND_NAME ")"

struct history_query {
    struct caller caller;
    const char *container; /* as people name one. It gives one run, and the members below are not used. */
    const char *image;     /* a reference or an image id, or NULL for all */
    uint64_t since;        /* the earliest end, on the steady clock */
    uint64_t until;        /* the latest, or 0 */
    const char *name;      /* or NULL, as the next three */
    const char *namespace; /* of root's pods, or of the caller's */
    const char *labels;    /* a JSON array of KEY=VALUE, all of which a run must have */
    const char *sort;      /* as history_filter_sorts_by takes it */
    bool only_failed;
    size_t limit;
    bool own_first; /* other owners' runs count only if the caller has none */
};

/* Whether it asks for what no index has. */
bool history_filter_applies(const struct history_query *query);

/* A measure's name, or one of the few other keys of docs/reference/protocol.md. */
bool history_filter_sorts_by(const char *key);

/* A statement that gives the runs' numbers in order. The query must stay while it is used. */
sqlite3_stmt *history_filter_prepare(struct database *file, const struct history_query *query,
                                     bool of_all_owners);
