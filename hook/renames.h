/* Noticing that an engine has renamed a container, from changes to the folder in which it keeps the name. */
#pragma once

#include "engines/engine.h"
#include "lib/base/table.h"

struct renames {
    int inotify;
    struct table folders; /* by their watch */
};

/* One container. A zeroed struct watches nothing. */
struct name_watch {
    struct names_folder *folder;
    char *id;
    char *name; /* or NULL */
    uint64_t *due;
};

/* Sets `due` to 0 whenever the name has become another than `identity` has. It may be called again. */
void renames_add(struct renames *renames, struct name_watch *watch, const char *id,
                 const struct identity *identity, uint64_t *due);
void renames_remove(struct renames *renames, struct name_watch *watch);

/* For any event of inotify. */
void renames_notice(struct renames *renames, int watch);

/* Reads the folders that have changed, and gives the time at which to call it again. */
uint64_t renames_check(struct renames *renames);
