#include "storage/slices/slice_file.h"

#include "lib/base/memory.h"

#include <zlib.h>

/* What a slice's rows and index entries take beside its part. */
#define SLICE_OVERHEAD 160

/* A part has a table of its own, so that searches and changes of level touch only small rows. */
static const char schema[] =
    "PRAGMA page_size = 4096;"
    "PRAGMA auto_vacuum = FULL;"
    "BEGIN;"
    "CREATE TABLE periods (since INTEGER PRIMARY KEY, until INTEGER NOT NULL, frequency INTEGER NOT NULL);"
    "CREATE TABLE images (number INTEGER PRIMARY KEY, uid INTEGER NOT NULL, image TEXT NOT NULL,"
    " image_id TEXT NOT NULL, bytes INTEGER NOT NULL, removed_until INTEGER NOT NULL,"
    " UNIQUE (uid, image, image_id));"
    "CREATE TABLE runs (number INTEGER PRIMARY KEY, uid INTEGER NOT NULL, id TEXT NOT NULL,"
    " started INTEGER NOT NULL, name TEXT NOT NULL, UNIQUE (uid, id, started));"
    "CREATE INDEX by_name ON runs (uid, name);"
    "CREATE TABLE parts (number INTEGER PRIMARY KEY AUTOINCREMENT, crc32 INTEGER NOT NULL,"
    " header TEXT NOT NULL, stacks BLOB NOT NULL);"
    "CREATE TABLE slices (part INTEGER PRIMARY KEY, latest_part INTEGER NOT NULL, run INTEGER NOT NULL,"
    " image INTEGER NOT NULL, kind INTEGER NOT NULL, level INTEGER NOT NULL, since INTEGER NOT NULL,"
    " until INTEGER NOT NULL, weight INTEGER NOT NULL, bytes INTEGER NOT NULL);"
    "CREATE INDEX by_time ON slices (level, until);"
    "CREATE INDEX by_run ON slices (run, until);"
    "CREATE INDEX by_image ON slices (image, level, until);"
    "CREATE TRIGGER added AFTER INSERT ON slices BEGIN"
    " UPDATE images SET bytes = bytes + new.bytes WHERE number = new.image; END;"
    "CREATE TRIGGER removed AFTER DELETE ON slices BEGIN"
    " DELETE FROM parts WHERE number = old.part;"
    " DELETE FROM runs WHERE number = old.run AND NOT EXISTS (SELECT 1 FROM slices WHERE run = old.run);"
    " UPDATE images SET bytes = bytes - old.bytes WHERE number = old.image; END;"
    "PRAGMA user_version = 1;"
    "COMMIT;";

void stored_slice_free(struct stored_slice *slice)
{
    container_unref(slice->container);
    profile_part_unref(slice->part);
    free(slice);
}

void slice_file_open(struct database *file, const char *path, bool create)
{
    database_open(file, path, (struct database_format){ 1, schema }, create);
}

static uint32_t checksum_of(const struct profile_part *part)
{
    uLong sum = crc32_z(0, (const Bytef *)part->header, strlen(part->header));
    return (uint32_t)crc32_z(sum, (const Bytef *)buffer_text(&part->data), part->data.length);
}

uint64_t slice_part_bytes(const struct profile_part *part)
{
    return SLICE_OVERHEAD + strlen(part->header) + part->data.length;
}

uint64_t slice_file_add_part(struct database *file, const struct profile_part *part)
{
    AUTO_STATEMENT *statement =
        database_prepare(file, "INSERT INTO parts VALUES (NULL, :crc32, :header, ?3)");
    database_bind_number(statement, ":crc32", checksum_of(part));
    database_bind_text(statement, ":header", part->header);
    if (statement)
        sqlite3_bind_blob64(statement, 3, buffer_text(&part->data), part->data.length, SQLITE_STATIC);
    database_step(file, statement);
    return (uint64_t)sqlite3_last_insert_rowid(file->handle);
}

static void run_for_slice(struct database *file, sqlite3_stmt *statement, const struct stored_slice *slice,
                          uint64_t part)
{
    const struct container *container = slice->container;
    struct full_name name = container_full_name(container);
    database_bind_number(statement, ":uid", container->uid);
    database_bind_text(statement, ":id", container->id);
    database_bind_text(statement, ":name", name.text);
    database_bind_text(statement, ":image", container->image);
    database_bind_text(statement, ":image_id", container->image_id ?: "");
    database_bind_number(statement, ":started", slice->started / MICROSECOND);
    database_bind_number(statement, ":part", part);
    database_bind_number(statement, ":kind", slice->kind);
    database_bind_number(statement, ":since", slice->from);
    database_bind_number(statement, ":until", slice->until);
    database_bind_number(statement, ":weight", slice->weight);
    database_bind_number(statement, ":bytes", slice_part_bytes(slice->part));
    database_step(file, statement);
}

void slice_file_add(struct database *file, const struct stored_slices *slices, struct period period)
{
    AUTO_STATEMENT *image =
        database_prepare(file, "INSERT OR IGNORE INTO images VALUES (NULL, :uid, :image, :image_id, 0, 0)");
    AUTO_STATEMENT *run = database_prepare(file, "INSERT INTO runs VALUES (NULL, :uid, :id, :started, :name)"
                                                 " ON CONFLICT (uid, id, started) DO UPDATE SET name = :name"
                                                 " WHERE name != :name");
    AUTO_STATEMENT *row = database_prepare(
        file, "INSERT INTO slices VALUES (:part, :part,"
              " (SELECT number FROM runs WHERE uid = :uid AND id = :id AND started = :started),"
              " (SELECT number FROM images WHERE uid = :uid AND image = :image AND image_id = :image_id),"
              " :kind, 0, :since, :until, :weight, :bytes)");
    for (const struct stored_slice *slice = STAILQ_FIRST(slices); slice && !file->failure;
         slice = STAILQ_NEXT(slice, link)) {
        uint64_t part = slice_file_add_part(file, slice->part);
        run_for_slice(file, image, slice, part);
        run_for_slice(file, run, slice, part);
        run_for_slice(file, row, slice, part);
    }

    AUTO_STATEMENT *covered = database_prepare(file, "INSERT OR REPLACE INTO periods SELECT :since, :until, "
                                                     ":frequency WHERE :since > 0 AND :until > :since");
    database_bind_number(covered, ":since", period.from);
    database_bind_number(covered, ":until", period.until);
    database_bind_number(covered, ":frequency", period.frequency);
    database_step(file, covered);
}

sqlite3_stmt *slice_file_prepare_reading(struct database *file)
{
    return database_prepare(file, "SELECT crc32, header, stacks FROM parts WHERE number = :number");
}

struct profile_part *slice_file_read_part(struct database *file, sqlite3_stmt *reading, uint64_t number)
{
    database_bind_number(reading, ":number", number);
    if (!database_step(file, reading))
        return NULL;
    AUTO(profile_part) *part = NEW(struct profile_part);
    const void *stacks = sqlite3_column_blob(reading, 2);
    part->header = must_strdup(database_column_text(reading, 1));
    buffer_add(&part->data, stacks ?: "", (size_t)sqlite3_column_bytes(reading, 2));
    bool is_whole = checksum_of(part) == sqlite3_column_int64(reading, 0);
    sqlite3_reset(reading);
    return is_whole ? MOVE(part) : NULL;
}
