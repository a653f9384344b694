#include "storage/database.h"

#include "lib/base/cleanup.h"

#include <fcntl.h>
#include <string.h>

/* For someone who reads the file with other tools. */
#define LOCK_WAIT_MILLISECONDS 500

void database_check(struct database *file, int code)
{
    if (file->failure || code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return;
    /* A plain error means that the tables are not ours, unless this SQLite lacks the JSON functions. */
    const char *message = sqlite3_errmsg(file->handle);
    bool is_damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB ||
                      (code == SQLITE_ERROR && !strstr(message, "json_"));
    file->failure = FAIL(&file->error, is_damaged ? -EBADMSG : -EIO, "%s", message);
}

void database_execute(struct database *file, const char *sql)
{
    if (!file->failure)
        database_check(file, sqlite3_exec(file->handle, sql, NULL, NULL, NULL));
}

sqlite3_stmt *database_prepare(struct database *file, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (!file->failure && file->handle)
        database_check(file, sqlite3_prepare_v2(file->handle, sql, -1, &statement, NULL));
    return statement;
}

void database_bind_text(sqlite3_stmt *statement, const char *name, const char *text)
{
    int index = sqlite3_bind_parameter_index(statement, name);
    if (index > 0)
        sqlite3_bind_text(statement, index, text, -1, SQLITE_STATIC);
}

void database_bind_number(sqlite3_stmt *statement, const char *name, uint64_t number)
{
    int index = sqlite3_bind_parameter_index(statement, name);
    if (index > 0)
        sqlite3_bind_int64(statement, index, (sqlite3_int64)number);
}

bool database_step(struct database *file, sqlite3_stmt *statement)
{
    if (file->failure || !statement)
        return false;
    int code = sqlite3_step(statement);
    database_check(file, code);
    if (code != SQLITE_ROW)
        sqlite3_reset(statement);
    return code == SQLITE_ROW;
}

const char *database_column_text(sqlite3_stmt *statement, int column)
{
    return (const char *)sqlite3_column_text(statement, column) ?: "";
}

int64_t database_number(struct database *file, const char *sql)
{
    AUTO_STATEMENT *statement = database_prepare(file, sql);
    return database_step(file, statement) ? sqlite3_column_int64(statement, 0) : 0;
}

/* SQLite would make the file readable by all. */
static int ensure_file(const char *path, bool create)
{
    if (access(path, F_OK) == 0)
        return 0;
    if (!create)
        return -errno;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : 0;
}

void database_open(struct database *file, const char *path, struct database_format format, bool create)
{
    *file = (struct database){ 0 };
    int r = ensure_file(path, create);
    if (r < 0) {
        if (create || r != -ENOENT)
            file->failure = FAIL(&file->error, -EIO, "%s", strerror(-r));
        return;
    }

    database_check(file,
                   sqlite3_open_v2(path, &file->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
    if (!file->failure)
        sqlite3_busy_timeout(file->handle, LOCK_WAIT_MILLISECONDS);
    database_execute(file,
                     "PRAGMA cache_size = -128; PRAGMA temp_store = MEMORY; PRAGMA cell_size_check = ON");

    int64_t version = database_number(file, "PRAGMA user_version");
    bool is_new = version == 0 && database_number(file, "SELECT count(*) FROM sqlite_master") == 0;
    if (file->failure || version == format.version)
        return;
    if (!is_new)
        file->failure =
            FAIL(&file->error, version > format.version ? -EPROTONOSUPPORT : -EBADMSG,
                 "it has format %jd, and this collector knows format %d", (intmax_t)version, format.version);
    else if (create)
        database_execute(file, format.schema);
    else
        sqlite3_close(MOVE(file->handle));
}

int database_close(struct database *file)
{
    sqlite3_close(MOVE(file->handle)); /* which rolls back what has failed */
    return file->failure;
}

uint64_t database_bytes(struct database *file)
{
    return (uint64_t)(database_number(file, "PRAGMA page_size") *
                      (database_number(file, "PRAGMA page_count") -
                       database_number(file, "PRAGMA freelist_count")));
}
