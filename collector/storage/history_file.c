#include "storage/history_file.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <zlib.h>

enum {
    REMOVED_AT_ONCE_MAX = 64,
    REMOVED_IN_STEP = 500 /* a search waits for the step that is under way */
};

/*
 * Every index starts with the owner, so a search reads only what its caller may see. history_salvage.c knows
 * the size of a page and the order of the columns.
 */
static const char schema[] =
    "PRAGMA page_size = 4096;"
    "PRAGMA auto_vacuum = FULL;"
    "BEGIN;"
    "CREATE TABLE runs (number INTEGER PRIMARY KEY, uid INTEGER NOT NULL, id TEXT NOT NULL,"
    " name TEXT NOT NULL, image TEXT NOT NULL, image_digits TEXT, started INTEGER NOT NULL,"
    " ended INTEGER NOT NULL, provisional INTEGER NOT NULL, crc32 INTEGER NOT NULL, run TEXT NOT NULL);"
    "CREATE UNIQUE INDEX by_id ON runs (uid, id, started);"
    "CREATE INDEX by_name ON runs (uid, name, started);"
    "CREATE INDEX by_end ON runs (uid, ended);"
    "CREATE INDEX by_image ON runs (uid, image, ended);"
    "CREATE INDEX by_image_id ON runs (uid, substr(image_digits, 1, 12), ended);"
    "CREATE TABLE owners (uid INTEGER PRIMARY KEY, bytes INTEGER NOT NULL);"
    "CREATE TRIGGER added AFTER INSERT ON runs BEGIN"
    " INSERT INTO owners VALUES (new.uid, length(CAST(new.run AS BLOB)))"
    " ON CONFLICT (uid) DO UPDATE SET bytes = bytes + excluded.bytes; END;"
    "CREATE TRIGGER removed AFTER DELETE ON runs BEGIN"
    " UPDATE owners SET bytes = bytes - length(CAST(old.run AS BLOB)) WHERE uid = old.uid;"
    " DELETE FROM owners WHERE uid = old.uid AND bytes <= 0; END;"
    "PRAGMA user_version = 1;"
    "COMMIT;";

size_t history_entries_release(struct history_entries *entries)
{
    size_t bytes = 0;
    for (struct history_entry *entry; (entry = STAILQ_FIRST(entries));) {
        STAILQ_REMOVE_HEAD(entries, link);
        bytes += strlen(entry->json);
        container_unref(entry->record.container);
        free(entry->json);
        free(entry);
    }
    return bytes;
}

void history_file_open(struct database *file, const char *path, bool create)
{
    database_open(file, path, (struct database_format){ HISTORY_VERSION, schema }, create);
}

uint32_t history_checksum(const char *json)
{
    return (uint32_t)crc32_z(0, (const Bytef *)json, strlen(json));
}

static void run_for_entry(struct database *file, sqlite3_stmt *statement, const struct history_entry *entry)
{
    const struct container *container = entry->record.container;
    const char *image_id = container->image_id;

    database_bind_number(statement, ":uid", container->uid);
    database_bind_text(statement, ":id", container->id);
    database_bind_text(statement, ":name", container->name);
    database_bind_text(statement, ":image", container->image);
    database_bind_text(statement, ":digits", image_id ? text_after(image_id, "sha256:") ?: image_id : NULL);
    database_bind_number(statement, ":started", entry->record.steady_started);
    database_bind_number(statement, ":ended", entry->record.steady_ended);
    database_bind_number(statement, ":provisional", entry->is_provisional);
    database_bind_number(statement, ":crc32", history_checksum(entry->json));
    database_bind_text(statement, ":run", entry->json);
    database_step(file, statement);
}

/* After a crash a run may end again, with older numbers. So the first end stands, unless it was a guess. */
static void insert(struct database *file, const struct history_entries *entries)
{
    AUTO_STATEMENT *outdated = database_prepare(
        file, "DELETE FROM runs INDEXED BY by_id WHERE uid = :uid AND id = :id AND started = :started"
              " AND crc32 != :crc32 AND (ended = :ended OR (provisional AND ended < :ended))");
    AUTO_STATEMENT *fresh = database_prepare(
        file, "INSERT INTO runs VALUES (NULL, :uid, :id, :name, :image, :digits, :started, :ended,"
              " :provisional, :crc32, :run) ON CONFLICT DO NOTHING");

    const struct history_entry *entry;
    STAILQ_FOREACH(entry, entries, link)
    {
        run_for_entry(file, outdated, entry);
        run_for_entry(file, fresh, entry);
    }
}

/* This and the next give how many they removed. */
static int remove_old(struct database *file, uint64_t oldest_end)
{
    AUTO_STATEMENT *statement =
        database_prepare(file, "DELETE FROM runs WHERE number IN (SELECT number FROM runs INDEXED BY by_end"
                               " WHERE uid IN (SELECT uid FROM owners) AND ended < :end LIMIT :count)");
    database_bind_number(statement, ":end", oldest_end);
    database_bind_number(statement, ":count", REMOVED_IN_STEP);
    database_step(file, statement);
    return sqlite3_changes(file->handle);
}

/* The owner with the most bytes gives way, so nobody can push out those who keep less. */
static int remove_excess(struct database *file, uint64_t size)
{
    AUTO_STATEMENT *statement = database_prepare(
        file, "DELETE FROM runs WHERE number IN (SELECT number FROM runs INDEXED BY by_end WHERE uid ="
              " (SELECT uid FROM owners ORDER BY bytes DESC LIMIT 1) ORDER BY ended LIMIT :count)");
    int64_t page_size = database_number(file, "PRAGMA page_size");
    int64_t allowed = (int64_t)size / MAX(page_size, 1);
    int removed = 0;

    do {
        int64_t used =
            database_number(file, "PRAGMA page_count") - database_number(file, "PRAGMA freelist_count");
        if (used <= allowed)
            break;
        /* Small steps, so that the owners take turns. */
        int64_t count = MIN(used - allowed, MIN(allowed / 256 + 1, REMOVED_AT_ONCE_MAX));
        database_bind_number(statement, ":count", (uint64_t)count);
        database_step(file, statement);
        removed += sqlite3_changes(file->handle);
    } while (!file->failure && sqlite3_changes(file->handle) > 0 && removed < REMOVED_IN_STEP);
    return removed;
}

bool history_file_write(struct database *file, const struct history_entries *entries, uint64_t oldest_end,
                        uint64_t size)
{
    if (!file->handle)
        return false;
    database_execute(file, "BEGIN IMMEDIATE");
    insert(file, entries);
    bool has_more =
        remove_old(file, oldest_end) >= REMOVED_IN_STEP || remove_excess(file, size) >= REMOVED_IN_STEP;
    database_execute(file, "COMMIT");
    return has_more && !file->failure;
}

static void sql_checksum(sqlite3_context *context, UNUSED int count, sqlite3_value **arguments)
{
    sqlite3_result_int64(context, history_checksum((const char *)sqlite3_value_text(arguments[0]) ?: ""));
}

int history_file_remove_damaged(struct database *file)
{
    if (file->failure || !file->handle)
        return 0;
    database_check(file, sqlite3_create_function(file->handle, "checksum", 1, SQLITE_UTF8, NULL, sql_checksum,
                                                 NULL, NULL));
    database_execute(file, "BEGIN IMMEDIATE; DELETE FROM runs WHERE crc32 IS NOT checksum(run)");
    int removed = sqlite3_changes(file->handle);
    /* The damage may have changed their sizes. */
    database_execute(
        file, "DELETE FROM owners;"
              "INSERT INTO owners SELECT uid, sum(length(CAST(run AS BLOB))) FROM runs GROUP BY uid; COMMIT");
    return removed;
}
