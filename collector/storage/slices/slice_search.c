#include "storage/slices/slice_search.h"

#include "lib/base/memory.h"
#include "lib/base/table.h"

#define COLUMNS                                                                                              \
    "SELECT part, since, until, weight, latest_part, run, kind, uid, images.image, image_id"                 \
    " FROM slices CROSS JOIN images ON images.number = slices.image WHERE (1 << kind) & :kinds AND "
#define OVERLAPS " until > :from AND since < :until"

enum column {
    PART,
    SINCE,
    UNTIL,
    WEIGHT,
    LATEST_PART,
    RUN,
    KIND,
    UID,
    IMAGE,
    IMAGE_ID
};

static uint64_t number_in(sqlite3_stmt *row, int column)
{
    return (uint64_t)sqlite3_column_int64(row, column);
}

static void add_gap(struct slice_findings *findings, uint64_t from, uint64_t until, enum gap_cause cause)
{
    struct gap *last = findings->gap_count > 0 ? &findings->gaps[findings->gap_count - 1] : NULL;
    if (from >= until)
        return;
    if (findings->gap_count == GAPS_MAX || (last && last->cause == cause && cause == GAP_MERGED))
        *last = (struct gap){ MIN(from, last->from), MAX(until, last->until), last->cause };
    else
        findings->gaps[findings->gap_count++] = (struct gap){ from, until, cause };
}

/* Each reads only about the rows of its time, however many are stored. */
static char *statement_for(const struct slice_query *query)
{
    if (query->follows)
        return must_strdup(COLUMNS "part > :cursor AND latest_part > :cursor ORDER BY part DESC");
    if (query->container)
        return must_format(COLUMNS "run IN (SELECT number FROM runs WHERE uid = :uid AND %s) AND" OVERLAPS
                                   " AND until < :until + %ju ORDER BY until DESC",
                           query->by_name ? "name = :name" : "id = :id",
                           (uintmax_t)(slice_lengths[SLICE_LEVELS - 1] + SLICE_LENGTH_MAX));

    struct buffer sql = { 0 };
    for (int level = 0; level < SLICE_LEVELS; level++)
        buffer_add_format(&sql, "%s" COLUMNS "level = %d AND" OVERLAPS " AND until < :until + %ju",
                          level > 0 ? " UNION ALL " : "", level,
                          (uintmax_t)(slice_lengths[level] + SLICE_LENGTH_MAX));
    buffer_add_text(&sql, " ORDER BY until DESC");
    return buffer_take(&sql);
}

static bool is_wanted(const struct slice_query *query, uid_t owner, const char *image, const char *image_id)
{
    return caller_sees(query->caller, owner) &&
           (!query->image || naming_is_image(image, *image_id ? image_id : NULL, query->image));
}

static bool is_within_limit(const struct slice_query *query, struct table *runs, uint64_t run)
{
    if (query->limit > 0 && runs->count < query->limit)
        table_put_number(runs, run, runs);
    return query->limit == 0 || table_get_number(runs, run);
}

/* Gives whether any is continuous. */
static bool find_slices(struct database *file, const struct slice_query *query, uint64_t cursor,
                        struct slice_findings *findings)
{
    AUTO_FREE char *sql = statement_for(query);
    AUTO_STATEMENT *row = database_prepare(file, sql);
    struct full_name name =
        query->container ? container_full_name(query->container) : (struct full_name){ "" };
    database_bind_number(row, ":kinds", query->kinds);
    database_bind_number(row, ":from", query->from);
    database_bind_number(row, ":until", query->until);
    database_bind_number(row, ":cursor", cursor);
    database_bind_number(row, ":uid", query->container ? query->container->uid : 0);
    database_bind_text(row, ":id", query->container ? query->container->id : "");
    database_bind_text(row, ":name", name.text);

    struct table runs = { 0 };
    bool has_continuous = false;
    while (database_step(file, row) && !(findings->is_cut = findings->count == FOUND_SLICES_MAX)) {
        struct found_slice slice = { number_in(row, PART), number_in(row, SINCE), number_in(row, UNTIL),
                                     number_in(row, WEIGHT), number_in(row, RUN) };
        if (!is_wanted(query, (uid_t)number_in(row, UID), database_column_text(row, IMAGE),
                       database_column_text(row, IMAGE_ID)) ||
            !is_within_limit(query, &runs, slice.run))
            continue;
        has_continuous |= number_in(row, KIND) == SLICE_CONTINUOUS;
        if (query->follows && number_in(row, LATEST_PART) != slice.part)
            add_gap(findings, slice.from, slice.until, GAP_MERGED);
        else
            *ARRAY_APPEND(findings->slices, findings->count) = slice;
    }
    table_release(&runs, NULL);
    return has_continuous;
}

/* Without its tag and its digest. A registry's port is before a slash. */
static size_t repository_length(const char *image)
{
    const char *last = strrchr(image, '/') ?: image;
    return (size_t)(last - image) + strcspn(last, ":@");
}

/* A run goes with its last slice, so a name's earlier runs are taken to have had other tags of its image. */
static bool may_have_run(const struct slice_query *query, const char *image)
{
    const char *own = query->container->image;
    size_t length = repository_length(own);
    return query->by_name && query->from < query->lived_from
               ? length == repository_length(image) && strncmp(own, image, length) == 0
               : strcmp(own, image) == 0;
}

static uint64_t find_removed_until(struct database *file, const struct slice_query *query)
{
    const struct container *container = query->container;
    AUTO_STATEMENT *row = database_prepare(
        file, "SELECT uid, image, image_id, removed_until FROM images WHERE removed_until > :from");
    uint64_t until = 0;
    database_bind_number(row, ":from", query->from);
    while (database_step(file, row)) {
        uid_t owner = (uid_t)number_in(row, 0);
        const char *image = database_column_text(row, 1);
        if (is_wanted(query, owner, image, database_column_text(row, 2)) &&
            (!container || (container->uid == owner && may_have_run(query, image))))
            until = MAX(until, number_in(row, 3));
    }
    return until;
}

/* A killed collector's period ends where all slices were stored. One container's may have been cut later. */
static void add_unrecorded(const struct slice_query *query, uint64_t from, uint64_t until,
                           struct slice_findings *findings)
{
    for (size_t i = query->container ? findings->count : 0; i-- > 0;) {
        const struct found_slice *slice = &findings->slices[i];
        if (slice->until > from && slice->until < until) {
            add_gap(findings, from, slice->from, GAP_UNRECORDED);
            from = slice->until;
        }
    }
    add_gap(findings, from, until, GAP_UNRECORDED);
}

/* Gives false if nothing was ever profiled continuously. */
static bool find_unrecorded(struct database *file, const struct slice_query *query, uint64_t from,
                            uint64_t until, struct slice_findings *findings)
{
    AUTO_STATEMENT *row =
        database_prepare(file, "SELECT since, until, frequency FROM periods ORDER BY since");
    bool has_any = query->present.from > 0;
    for (bool is_stored = true; is_stored;) {
        is_stored = database_step(file, row);
        struct period period =
            is_stored ? (struct period){ number_in(row, 0), number_in(row, 1), number_in(row, 2) }
                      : query->present;
        has_any |= is_stored;
        if (period.from == 0 || period.until <= from || period.from >= until)
            continue;
        add_unrecorded(query, from, period.from, findings);
        from = period.until;
        findings->frequency = period.frequency;
    }
    if (has_any)
        add_unrecorded(query, from, until, findings);
    return has_any;
}

/* Annotated runs have no periods. A slice that spans an outage may have samples of it, as after a stall. */
static void find_outages(const struct slice_query *query, struct slice_findings *findings)
{
    for (const struct outage *each = query->outages.items; each < query->outages.items + query->outages.count;
         each++) {
        uint64_t from = MAX(each->from, findings->from), until = MIN(each->until, findings->until);
        uint64_t middle = from / 2 + until / 2;
        bool is_missing = from < until;
        for (size_t i = 0; is_missing && i < findings->count; i++)
            is_missing = middle < findings->slices[i].from || middle > findings->slices[i].until;
        if (is_missing)
            add_unrecorded(query, from, until, findings);
    }
}

void slice_search(struct database *file, const struct slice_query *query, struct slice_findings *findings)
{
    findings->cursor = (uint64_t)database_number(file, "SELECT seq FROM sqlite_sequence");

    /* A later cursor than any is from a database that has been replaced. */
    bool has_continuous =
        find_slices(file, query, query->cursor > findings->cursor ? 0 : query->cursor, findings);
    uint64_t first = UINT64_MAX, last = 0;
    for (size_t i = 0; i < findings->count; i++) {
        first = MIN(first, findings->slices[i].from);
        last = MAX(last, findings->slices[i].until);
    }

    bool begins_as_asked = query->from > 0 && !query->follows && !query->limit && !findings->is_cut;
    uint64_t from = begins_as_asked ? MAX(query->from, query->lived_from) : MIN(first, query->until);
    uint64_t until = MIN(query->until, query->lived_until ?: UINT64_MAX);
    findings->from = MIN(first, from);
    findings->until = MAX(MAX(last, until), findings->from);
    if (query->follows) {
        if (query->from > 0)
            find_unrecorded(file, query, query->from, query->until, findings);
        findings->frequency = query->present.frequency;
        return;
    }

    uint64_t removed_until = MIN(find_removed_until(file, query), findings->until);
    add_gap(findings, query->container && !query->from ? query->lived_from : findings->from, removed_until,
            GAP_REMOVED);
    bool is_continuous = query->kinds & 1U << SLICE_CONTINUOUS &&
                         (has_continuous || (!query->container && !query->image) || findings->count == 0);
    if (!(is_continuous && find_unrecorded(file, query, MAX(findings->from, MIN(removed_until, first)),
                                           findings->until, findings)) &&
        findings->count > 0) {
        findings->from = first;
        findings->until = last;
        find_outages(query, findings);
    }
}
