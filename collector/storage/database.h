/* An SQLite file in the state folder. Every call may wait for the disk. */
#pragma once

#include "lib/base/error.h"

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * An open database, which remembers its first failure. After that all calls do nothing and give no rows, so a
 * caller checks once, at database_close.
 */
struct database {
    sqlite3 *handle;
    int failure; /* -EILSEQ for a damaged run, -EBADMSG for a damaged file, -EPROTONOSUPPORT for a newer one
                  */
    struct error error;
};

struct database_format {
    int version;
    const char *schema; /* which sets that as user_version */
};

/* Without `create`, a missing or new file is read as an empty one, and has no handle. */
void database_open(struct database *file, const char *path, struct database_format format, bool create);
int database_close(struct database *file);

void database_check(struct database *file, int code);
void database_execute(struct database *file, const char *sql);

/* The first column of the first row, or 0. */
int64_t database_number(struct database *file, const char *sql);

/* Of its pages that are in use. */
uint64_t database_bytes(struct database *file);

static inline void cleanup_statement(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}
#define AUTO_STATEMENT __attribute__((cleanup(cleanup_statement))) sqlite3_stmt

sqlite3_stmt *database_prepare(struct database *file, const char *sql);

/* A statement need not have the parameter. The text must stay while the statement is used. */
void database_bind_text(sqlite3_stmt *statement, const char *name, const char *text);
void database_bind_number(sqlite3_stmt *statement, const char *name, uint64_t number);

/* Whether there is another row. After the last, the statement can be run again. */
bool database_step(struct database *file, sqlite3_stmt *statement);
const char *database_column_text(sqlite3_stmt *statement, int column);
