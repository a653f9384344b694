#include "storage/slices/slice_aging.h"

#include "lib/base/memory.h"
#include "lib/text/json_input.h"
#include "lib/text/warnings.h"

/* Even where there is room, slices are merged at so many times the new length, to keep long queries quick. */
#define AGE_FACTOR 144

/* A fleet's pulls must have had them by then. */
#define MERGED_AGE_MIN (10 * MINUTE)

/* What is older goes first when room is short. */
#define KEPT_AGE (7 * DAY)

/* Merging begins at this part of the limit. */
#define CROWDED_PERCENT 90

/* An image without slices stays, to say until when they were removed. */
#define EMPTY_IMAGES_MAX 1000

#define STEPS_OF_A_TRANSACTION 500
#define MERGE_BYTES_MAX (4 * MIB)

/* The largest image of the owner who has the most, so that nobody can push out those who keep less. */
#define LARGEST_IMAGE                                                                                        \
    "SELECT number FROM images WHERE bytes > 0 AND uid = (SELECT uid FROM images GROUP BY uid ORDER BY "     \
    "sum(bytes) DESC)"                                                                                       \
    " ORDER BY bytes DESC"

struct candidate {
    uint64_t part, run, image, kind, until;
    int level;
};

void slice_merge_release(struct slice_merge *merge)
{
    for (size_t i = 0; i < merge->count; i++)
        profile_part_unref(merge->parts[i]);
    free(merge->parts);
    free(merge->numbers);
    *merge = (struct slice_merge){ 0 };
}

static uint64_t column(sqlite3_stmt *statement, int number)
{
    return (uint64_t)sqlite3_column_int64(statement, number);
}

/* Of an image, or with 0 of any. Its part is 0 if there is none. */
static struct candidate oldest_on(struct database *file, uint64_t image, int level)
{
    AUTO_STATEMENT *statement = database_prepare(
        file, image
                  ? "SELECT part, run, image, kind, until FROM slices WHERE image = :image AND level = :level"
                    " ORDER BY until"
                  : "SELECT part, run, image, kind, until FROM slices WHERE level = :level ORDER BY until");
    database_bind_number(statement, ":image", image);
    database_bind_number(statement, ":level", (uint64_t)level);
    if (!database_step(file, statement))
        return (struct candidate){ 0 };
    return (struct candidate){ column(statement, 0), column(statement, 1), column(statement, 2),
                               column(statement, 3), column(statement, 4), level };
}

static struct candidate oldest(struct database *file, uint64_t image)
{
    struct candidate found = { 0 };
    for (int level = 0; level < SLICE_LEVELS; level++) {
        struct candidate each = oldest_on(file, image, level);
        if (each.part && (!found.part || each.until < found.until))
            found = each;
    }
    return found;
}

static uint64_t window_end(struct candidate slice)
{
    uint64_t length = slice_lengths[slice.level + 1];
    return (slice.until + length - 1) / length * length;
}

/* The one that is oldest for the length that it would get, if that is at least `factor` times. */
static struct candidate most_due(struct database *file, uint64_t image, uint64_t now, double factor)
{
    struct candidate found = { 0 };
    for (int level = 0; level + 1 < SLICE_LEVELS; level++) {
        struct candidate each = oldest_on(file, image, level);
        uint64_t age = now - MIN(now, window_end(each));
        double own_factor = (double)age / (double)slice_lengths[level + 1];
        if (each.part && age >= MERGED_AGE_MIN && own_factor >= factor) {
            found = each;
            factor = own_factor;
        }
    }
    return found;
}

static void change(struct database *file, const char *sql, uint64_t number, uint64_t value)
{
    AUTO_STATEMENT *statement = database_prepare(file, sql);
    database_bind_number(statement, ":number", number);
    database_bind_number(statement, ":value", value);
    database_step(file, statement);
}

static bool remove_slice(struct database *file, struct candidate slice)
{
    change(file, "UPDATE images SET removed_until = max(removed_until, :value) WHERE number = :number",
           slice.image, slice.until);
    change(file, "DELETE FROM slices WHERE part = :number", slice.part, 0);
    change(file,
           "DELETE FROM images WHERE (SELECT bytes FROM images WHERE number = :number) <= 0 AND number IN"
           " (SELECT number FROM images WHERE bytes <= 0 ORDER BY removed_until DESC LIMIT -1 OFFSET :value)",
           slice.image, EMPTY_IMAGES_MAX);
    return slice.part && !file->failure;
}

static void set_level(struct database *file, uint64_t part, int level)
{
    change(file, "UPDATE slices SET level = :value WHERE part = :number", part, (uint64_t)level);
}

static void gather(struct database *file, struct candidate first, struct slice_merge *merge)
{
    AUTO_STATEMENT *reading = slice_file_prepare_reading(file);
    AUTO_STATEMENT *statement = database_prepare(
        file,
        "SELECT part, bytes FROM slices INDEXED BY by_run WHERE run = :run AND until BETWEEN :first AND :last"
        " AND kind = :kind AND level = :level ORDER BY until");
    database_bind_number(statement, ":run", first.run);
    database_bind_number(statement, ":first", first.until);
    database_bind_number(statement, ":last", window_end(first));
    database_bind_number(statement, ":kind", first.kind);
    database_bind_number(statement, ":level", (uint64_t)first.level);

    merge->level = first.level + 1;
    for (uint64_t bytes = 0;
         database_step(file, statement) && (bytes += column(statement, 1)) <= MERGE_BYTES_MAX;) {
        struct profile_part *part = slice_file_read_part(file, reading, column(statement, 0));
        if (!part)
            break;
        size_t count = merge->count;
        *ARRAY_APPEND(merge->numbers, count) = column(statement, 0);
        *ARRAY_APPEND(merge->parts, merge->count) = part;
    }
}

static bool take_step(struct database *file, uint64_t size_limit, uint64_t now, struct slice_merge *merge)
{
    struct candidate due = most_due(file, 0, now, AGE_FACTOR);
    if (database_bytes(file) > size_limit / 100 * CROWDED_PERCENT) {
        struct candidate expired = oldest(file, 0);
        if (expired.part && expired.until + KEPT_AGE < now) {
            change(file, "DELETE FROM periods WHERE until <= :value", 0, expired.until);
            return remove_slice(file, expired);
        }
        uint64_t image = (uint64_t)database_number(file, LARGEST_IMAGE);
        due = due.part || !image ? due : most_due(file, image, now, 1);
    }
    if (!due.part)
        return false;

    gather(file, due, merge);
    if (merge->count < 2) {
        slice_merge_release(merge);
        set_level(file, due.part, due.level + 1);
    }
    return !file->failure;
}

bool slice_aging_step(struct database *file, uint64_t size_limit, uint64_t now, struct slice_merge *ret)
{
    bool has_more = file->handle;
    if (has_more)
        database_execute(file, "BEGIN");
    for (int i = 0; i < STEPS_OF_A_TRANSACTION && has_more && ret->count == 0; i++)
        has_more = take_step(file, size_limit, now, ret);
    if (file->handle)
        database_execute(file, "COMMIT");
    return has_more && !file->failure;
}

void slice_aging_enforce(struct database *file, uint64_t size_limit)
{
    while (database_bytes(file) > size_limit) {
        uint64_t image = (uint64_t)database_number(file, LARGEST_IMAGE);
        if (!image || !remove_slice(file, oldest(file, image)))
            break;
    }
}

static void add_up(json_object *sum, json_object *more, const char *key)
{
    uint64_t first = 0, second = 0;
    json_unsigned(sum, key, &first);
    json_unsigned(more, key, &second);
    json_object_object_add(sum, key, json_object_new_uint64(first + second));
}

/* The last one's, from the first one's start, with the losses and the warnings of all. NULL on failure. */
static char *merged_header(const struct slice_merge *merge)
{
    AUTO_JSON json_object *merged = NULL;
    struct warnings warnings = { 0 };
    for (size_t i = merge->count; i-- > 0;) {
        AUTO_JSON json_object *header = NULL;
        const char *text = merge->parts[i]->header;
        if (json_parse(text, strlen(text), json_type_object, &header, &(struct error){ 0 }) < 0)
            continue;
        json_object *own = json_member(header, "warnings", json_type_array);
        for (size_t j = 0; j < json_length(own); j++)
            warnings_add(&warnings, "%s", json_object_get_string(json_object_array_get_idx(own, j)) ?: "");
        if (!merged) {
            merged = MOVE(header);
            continue;
        }
        json_object_object_add(merged, "from", json_object_get(json_object_object_get(header, "from")));
        add_up(merged, header, "lost");
        add_up(merged, header, "lost_elsewhere");
    }
    if (!merged)
        return NULL;

    json_object *texts = json_object_new_array();
    for (size_t i = 0; i < warnings.count; i++)
        json_object_array_add(texts, json_object_new_string(warnings.texts[i]));
    json_object_object_add(merged, "warnings", texts);
    warnings_release(&warnings);
    return must_strdup(
        json_object_to_json_string_ext(merged, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE));
}

static void replace(struct database *file, const struct slice_merge *merge, const struct profile_part *part)
{
    AUTO_BUFFER struct buffer list = { 0 };
    for (size_t i = 0; i < merge->count; i++)
        buffer_add_format(&list, "%s%ju", i > 0 ? "," : "", (uintmax_t)merge->numbers[i]);
    AUTO_FREE char *count = must_format("SELECT count(*) FROM slices WHERE part IN (%s)", list.data);
    if ((size_t)database_number(file, count) != merge->count) /* one has been removed meanwhile */
        return;

    AUTO_FREE char *sql = must_format(
        "INSERT INTO slices SELECT %ju, max(latest_part), run, image, kind, %d, min(since), max(until),"
        " sum(weight), %ju FROM slices WHERE part IN (%s); DELETE FROM slices WHERE part IN (%s)",
        (uintmax_t)slice_file_add_part(file, part), merge->level, (uintmax_t)slice_part_bytes(part),
        list.data, list.data);
    database_execute(file, sql);
}

void slice_aging_replace(struct database *file, const struct slice_merge *merge, const struct buffer *stacks)
{
    AUTO_FREE char *header = stacks->length > 0 ? merged_header(merge) : NULL;
    if (!file->handle)
        return;
    database_execute(file, "BEGIN IMMEDIATE");
    if (header)
        replace(file, merge, &(struct profile_part){ .header = header, .data = *stacks });
    for (size_t i = 0; i < merge->count && !header; i++)
        set_level(file, merge->numbers[i], merge->level);
    database_execute(file, "COMMIT");
}
