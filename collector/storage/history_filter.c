#include "storage/history_filter.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#define MEMBER(path) "json_extract(run, '$." path "')"
#define EVENT(name) MEMBER("events.\"" name "\".value")

/* Runs of 0.1.0 lack the member. */
#define ELAPSED                                                                                              \
    "CASE WHEN json_type(run, '$.elapsed_seconds') IS NULL THEN (ended - started) / 1e9"                     \
    " ELSE " MEMBER("elapsed_seconds") " END"

static const struct {
    const char *key;
    const char *value;
    bool is_text;
} orders[] = {
    { "id", "id", true },
    { "namespace", HISTORY_NAMESPACE, true },
    { "name", "coalesce(" HISTORY_POD_AND_NAME ", name)", true },
    { "image", "image", true },
    { "ended", "ended", false },
    { "exit", MEMBER("exit.code"), false },
    { "elapsed_seconds", ELAPSED, false },
    { "cpus", MEMBER("cpu_seconds") " / " ELAPSED, false },
    { "ipc", "1.0 * " EVENT("instructions") " / " EVENT("cycles"), false },
    { "switches", EVENT("context-switches"), false },
    { "faults", EVENT("page-faults"), false },
};

/*
 * SQLite's error for bad JSON would be taken for a damaged file. So a damaged run is chosen unread, and its
 * checksum then gives it away.
 */
#define STATEMENT                                                                                            \
    "SELECT number FROM runs WHERE uid IN (SELECT uid FROM owners WHERE :all OR uid = :uid)"                 \
    " AND ended BETWEEN :since AND :until AND (:name IS NULL OR substr(:name, -length(name)) = name)"        \
    " AND (:image IS NULL OR image = :image OR length(:digits) >= 12 AND instr(image_digits, :digits) = 1)"  \
    " AND CASE WHEN NOT json_valid(run) THEN 1 ELSE"                                                         \
    " (:name IS NULL OR :name IN (name, " HISTORY_POD_AND_NAME ", " HISTORY_FULL_NAME "))"                   \
    " AND (:namespace IS NULL OR uid IN (0, :uid) AND " HISTORY_NAMESPACE " = :namespace) AND"               \
    " (NOT :failed OR is_failure(json_extract(run, '$.exit.code'), json_extract(run, '$.exit.stopped')))"    \
    " AND NOT EXISTS (SELECT 1 FROM json_each(:labels) AS wanted WHERE wanted.value NOT IN"                  \
    " (SELECT label.key || '=' || label.value FROM json_each(run, '$.labels') AS label)) END"                \
    " ORDER BY CASE WHEN json_valid(run) THEN %s END %s, ended DESC, number DESC LIMIT :limit"

/* The expression to sort by, to free. NULL for an unknown key. */
static char *order_of(const char *key, bool *ret_is_text)
{
    *ret_is_text = false;
    for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
        if (text_equal(key, orders[i].key)) {
            *ret_is_text = orders[i].is_text;
            return must_strdup(orders[i].value);
        }
    for (enum measure i = 0; i < MEASURE_COUNT; i++)
        if (text_equal(key, measure_specs[i].name))
            return must_format(MEMBER("%s"), measure_specs[i].name);
    return NULL;
}

bool history_filter_sorts_by(const char *key)
{
    AUTO_FREE char *order = order_of(key, &(bool){ false });
    return order != NULL;
}

bool history_filter_applies(const struct history_query *query)
{
    return query->name || query->namespace || query->labels || query->sort || query->only_failed;
}

static void is_failure(sqlite3_context *context, UNUSED int count, sqlite3_value **arguments)
{
    sqlite3_result_int(context, exit_is_failure((unsigned)sqlite3_value_int(arguments[0]),
                                                sqlite3_value_int(arguments[1]) != 0));
}

sqlite3_stmt *history_filter_prepare(struct database *file, const struct history_query *query,
                                     bool of_all_owners)
{
    if (file->handle)
        sqlite3_create_function(file->handle, "is_failure", 2, SQLITE_UTF8, NULL, is_failure, NULL, NULL);

    bool is_text;
    AUTO_FREE char *order = order_of(query->sort ?: "ended", &is_text);
    AUTO_FREE char *sql = must_format(STATEMENT, order, is_text ? "ASC" : "DESC");
    sqlite3_stmt *statement = database_prepare(file, sql);
    database_bind_number(statement, ":all", of_all_owners);
    database_bind_number(statement, ":uid", query->caller.uid);
    database_bind_number(statement, ":since", query->since);
    database_bind_number(statement, ":until", query->until ?: INT64_MAX);
    database_bind_number(statement, ":failed", query->only_failed);
    database_bind_number(statement, ":limit", query->limit);
    database_bind_text(statement, ":name", query->name);
    database_bind_text(statement, ":namespace", query->namespace);
    database_bind_text(statement, ":labels", query->labels ?: "[]");
    database_bind_text(statement, ":image", query->image);
    if (query->image)
        database_bind_text(statement, ":digits", text_after(query->image, "sha256:") ?: query->image);
    return statement;
}
