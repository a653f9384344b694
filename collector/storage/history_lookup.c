#include "storage/history_lookup.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/model/lookup.h"
#include "lib/model/run_json.h"
#include "lib/text/json_input.h"
#include "lib/text/near_matches.h"
#include "storage/history_filter.h"

#define SUGGESTED_FROM_RUNS 1000

enum scope {
    SCOPE_OWN,
    SCOPE_VISIBLE
};

/* Each gives one owner's latest runs straight from an index, so the history's size does not matter. */
#define LATEST(index, condition, time)                                                                       \
    "SELECT number, " time " FROM runs INDEXED BY " index                                                    \
    " WHERE uid = :uid AND ended BETWEEN :since AND :until AND " condition " ORDER BY " time                 \
    " DESC LIMIT :limit"

static const char of_any[] = LATEST("by_end", "1", "ended");
static const char of_image[] = LATEST("by_image", "image = :text", "ended");
static const char of_image_id[] = LATEST("by_image_id",
                                         "substr(image_digits, 1, 12) = substr(:text, 1, 12) AND "
                                         "length(:text) >= 12 AND instr(image_digits, :text) = 1",
                                         "ended");
static const char of_id[] = LATEST("by_id", "id = :text", "started");
static const char of_name[] = LATEST("by_name", "name = :text", "started");

/* These read the runs of that name, from the latest, until one is in the pod. A damaged one is chosen unread.
 */
#define AFTER_SLASH(text) "substr(" text ", instr(" text ", '/') + 1)"
#define IN_POD(name, whole)                                                                                  \
    LATEST("by_name", "name = " name " AND CASE WHEN json_valid(run) THEN " whole " = :text ELSE 1 END",     \
           "started")
static const char of_pod[] = IN_POD(AFTER_SLASH(":text"), HISTORY_POD_AND_NAME);
static const char of_full_name[] = IN_POD(AFTER_SLASH(AFTER_SLASH(":text")), HISTORY_FULL_NAME);

/* One run for each of a few ids. No character is above U+10FFFF. */
static const char of_prefix[] =
    "SELECT number, max(started) FROM runs INDEXED BY by_id WHERE uid = :uid AND ended >= :since"
    " AND id >= :text AND id < :text || char(1114111) GROUP BY id LIMIT :limit";

struct match {
    int64_t number;
    int64_t time;
};

struct search {
    struct database *file;
    struct history_query query;
    struct match *matches; /* the latest first */
    size_t count;
    bool limits_each_owner; /* and not all of them together */
    sqlite3_stmt *row;
};

enum column {
    COLUMN_RUN,
    COLUMN_CHECKSUM,
    COLUMN_ID,
    COLUMN_NAME,
    COLUMN_IMAGE,
    COLUMN_STARTED,
    COLUMN_UID
};

void history_findings_release(struct history_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        free(findings->runs[i]);
    free(findings->runs);
    container_unref(findings->record.container);
    *findings = (struct history_findings){ 0 };
}

int history_findings_contest(const struct history_findings *findings, const char *typed, struct caller caller,
                             struct run_record known, struct error *error)
{
    AUTO_LOOKUP struct lookup lookup = lookup_start(typed, caller);
    if (findings->is_contested && known.container->uid != lookup.caller.uid)
        return FAIL(error, -ENOTUNIQ, "%s", findings->error.text);

    const struct lookup_match *match;
    lookup_offer(&lookup, known, 0);
    if (findings->count > 0)
        lookup_offer(&lookup, findings->record, 0);
    return lookup_is_contested(&lookup) ? lookup_choose(&lookup, &match, error) : 0;
}

static int compare_matches(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    return (a->time < b->time) - (a->time > b->time) ?: (a->number < b->number) - (a->number > b->number);
}

static void keep_latest(struct search *search)
{
    if (search->count == 0)
        return;
    qsort(search->matches, search->count, sizeof(struct match), compare_matches);
    size_t kept = 1;
    for (size_t i = 1; i < search->count && (search->limits_each_owner || kept < search->query.limit); i++)
        if (search->matches[i].number != search->matches[kept - 1].number)
            search->matches[kept++] = search->matches[i];
    search->count = kept;
}

static void gather(struct search *search, enum scope scope, const char *sql, const char *text)
{
    const struct history_query *query = &search->query;
    AUTO_STATEMENT *owners =
        database_prepare(search->file, "SELECT uid FROM owners WHERE :all OR uid = :uid");
    database_bind_number(owners, ":all", scope == SCOPE_VISIBLE && query->caller.sees_all);
    database_bind_number(owners, ":uid", query->caller.uid);

    AUTO_STATEMENT *runs = database_prepare(search->file, sql);
    database_bind_text(runs, ":text", text);
    database_bind_number(runs, ":since", query->since);
    database_bind_number(runs, ":until", query->until ?: INT64_MAX);
    database_bind_number(runs, ":limit", query->limit);

    while (database_step(search->file, owners)) {
        database_bind_number(runs, ":uid", (uint64_t)sqlite3_column_int64(owners, 0));
        while (database_step(search->file, runs))
            *ARRAY_APPEND(search->matches, search->count) =
                (struct match){ sqlite3_column_int64(runs, 0), sqlite3_column_int64(runs, 1) };
        keep_latest(search);
    }
}

static bool load(struct search *search, size_t index)
{
    sqlite3_reset(search->row);
    database_bind_number(search->row, ":number", (uint64_t)search->matches[index].number);
    if (database_step(search->file, search->row) &&
        history_checksum(database_column_text(search->row, COLUMN_RUN)) ==
            sqlite3_column_int64(search->row, COLUMN_CHECKSUM))
        return true;
    if (!search->file->failure)
        search->file->failure = FAIL(&search->file->error, -EILSEQ, "a run does not match its checksum");
    return false;
}

static void fail_unknown(struct search *search, enum column column, const char *typed,
                         struct history_findings *findings)
{
    struct near_matches near = { .word = typed, .or_containing = true };
    search->query.limit = SUGGESTED_FROM_RUNS;
    gather(search, SCOPE_VISIBLE, of_any, NULL);
    for (size_t i = 0; i < search->count && load(search, i); i++)
        near_matches_consider(&near, database_column_text(search->row, (int)column));

    AUTO_FREE char *question = near_matches_question(&near);
    findings->has_suggestion = question != NULL;
    findings->failure =
        FAIL(&findings->error, -ENOENT, "there is no %s '%.256s'%s; %s",
             column == COLUMN_IMAGE ? "ended run of the image" : "container", typed,
             naming_scope(search->query.caller), question ?: "`ociperf runs` lists the runs that have ended");
}

static void offer_row(const struct search *search, size_t index, struct lookup *lookup)
{
    sqlite3_stmt *row = search->row;
    AUTO(container) *container =
        container_new((uid_t)sqlite3_column_int64(row, COLUMN_UID), database_column_text(row, COLUMN_ID),
                      database_column_text(row, COLUMN_NAME), database_column_text(row, COLUMN_IMAGE));
    const char *json = database_column_text(row, COLUMN_RUN);
    AUTO_JSON json_object *run = NULL;
    struct error error;
    json_parse(json, strlen(json), json_type_object, &run, &error);
    pod_from_json(run, container);

    uint64_t started = (uint64_t)sqlite3_column_int64(row, COLUMN_STARTED);
    lookup_offer(lookup,
                 (struct run_record){ .container = container, .state = RUN_ENDED, .steady_started = started },
                 index);
}

/* Stored profiles know their run by it. */
static uint64_t time_in(const char *json, const char *key)
{
    AUTO_JSON json_object *run = NULL;
    struct error error;
    uint64_t time = 0;
    if (json_parse(json, strlen(json), json_type_object, &run, &error) == 0)
        json_time(run, key, &time);
    return time;
}

static void find_container(struct search *search, struct history_findings *findings)
{
    static const char *const by_kind[] = {
        [MATCH_ID] = of_id, [MATCH_NAME] = of_name, [MATCH_PREFIX] = of_prefix
    };
    AUTO_LOOKUP struct lookup lookup = lookup_start(search->query.container, search->query.caller);
    struct caller asker = search->query.caller;
    search->query.caller = lookup.caller;
    search->limits_each_owner = true;

    /* The indexes give the best ranks first, so the rest is read only where other owners may contest them. */
    for (enum scope scope = SCOPE_OWN; scope <= SCOPE_VISIBLE && search->count == 0; scope++) {
        for (enum name_match kind = MATCH_ID; kind < MATCH_NONE; kind++) {
            bool may_contest =
                scope == SCOPE_VISIBLE && (kind != MATCH_PREFIX || strlen(lookup.typed) >= SHORT_ID_DIGITS);
            if (search->count > 0 && !may_contest)
                break;
            search->query.limit = kind == MATCH_PREFIX ? LOOKUP_LISTED_MAX : 1;
            gather(search, scope, by_kind[kind], lookup.typed);
            if (kind == MATCH_NAME && strchr(lookup.typed, '/')) {
                gather(search, scope, of_pod, lookup.typed);
                gather(search, scope, of_full_name, lookup.typed);
            }
        }
    }
    search->query.caller = asker;
    search->limits_each_owner = false;
    lookup.may_lack_matches = search->count >= LOOKUP_LISTED_MAX;
    for (size_t i = 0; i < search->count && load(search, i); i++)
        offer_row(search, i, &lookup);
    if (lookup.count == 0) {
        fail_unknown(search, COLUMN_NAME, search->query.container, findings);
        return;
    }

    const struct lookup_match *match;
    findings->rank = lookup.rank;
    findings->is_contested = lookup_is_contested(&lookup);
    findings->failure = lookup_choose(&lookup, &match, &findings->error);
    if (findings->failure == 0 && load(search, match->key)) {
        *ARRAY_APPEND(findings->runs, findings->count) =
            run_json_complete(database_column_text(search->row, COLUMN_RUN), search->query.caller);
        findings->record = run_record_ref(match->record);
        findings->record.started = time_in(findings->runs[0], "started");
        findings->record.steady_ended =
            match->record.steady_started + time_in(findings->runs[0], "elapsed_seconds");
    }
}

static void gather_runs(struct search *search, enum scope scope)
{
    const char *image = search->query.image;
    gather(search, scope, image ? of_image : of_any, image);
    if (image)
        gather(search, scope, of_image_id, text_after(image, "sha256:") ?: image);
}

static void gather_filtered(struct search *search, enum scope scope)
{
    AUTO_STATEMENT *runs = history_filter_prepare(search->file, &search->query,
                                                  scope == SCOPE_VISIBLE && search->query.caller.sees_all);
    while (database_step(search->file, runs))
        *ARRAY_APPEND(search->matches, search->count) = (struct match){ sqlite3_column_int64(runs, 0), 0 };
}

static void reverse(char **runs, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        char *run = runs[i];
        runs[i] = runs[count - 1 - i];
        runs[count - 1 - i] = run;
    }
}

/* Whatever the query's times and filters are. */
static bool has_any_run(const struct search *search, enum scope scope, uint64_t oldest_end)
{
    struct search probe = { .file = search->file, .query = search->query };
    probe.query.since = oldest_end;
    probe.query.until = 0;
    probe.query.limit = 1;
    gather_runs(&probe, scope);
    free(probe.matches);
    return probe.count > 0;
}

static void find_runs(struct search *search, uint64_t oldest_end, struct history_findings *findings)
{
    /* Anyone can give a run any image's name, so theirs never stand in for the caller's that are too old. */
    bool own_only = search->query.own_first && has_any_run(search, SCOPE_OWN, oldest_end);
    if (history_filter_applies(&search->query))
        gather_filtered(search, own_only ? SCOPE_OWN : SCOPE_VISIBLE);
    else
        gather_runs(search, own_only ? SCOPE_OWN : SCOPE_VISIBLE);

    size_t bytes = 0;
    for (size_t i = 0; i < search->count && !findings->is_too_large && load(search, i); i++) {
        const char *run = database_column_text(search->row, COLUMN_RUN);
        *ARRAY_APPEND(findings->runs, findings->count) = run_json_complete(run, search->query.caller);
        bytes += strlen(run);
        findings->is_too_large = bytes >= HISTORY_ANSWER_MAX && i + 1 < search->count;
    }
    if (search->query.sort)
        reverse(findings->runs, findings->count);
    if (search->count > 0 || !search->query.image)
        return;

    /* An image that has only earlier runs is no mistake. */
    if (has_any_run(search, SCOPE_VISIBLE, oldest_end))
        return;
    search->query.since = oldest_end;
    search->query.until = 0;
    fail_unknown(search, COLUMN_IMAGE, search->query.image, findings);
}

void history_lookup(struct database *file, const struct history_query *query, uint64_t oldest_end,
                    struct history_findings *findings)
{
    AUTO_STATEMENT *row = database_prepare(
        file, "SELECT run, crc32, id, name, image, started, uid FROM runs WHERE number = :number");
    struct search search = { .file = file, .query = *query, .row = row };
    search.query.since = MAX(query->since, oldest_end);

    if (query->container)
        find_container(&search, findings);
    else
        find_runs(&search, oldest_end, findings);
    free(search.matches);
}
