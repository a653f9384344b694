#include "renames.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <sys/inotify.h>

/* podman rewrites its list for each container that it makes or removes, so changes are gathered. */
#define GATHERING_TIME (500 * MILLISECOND)

struct names_folder {
    char *path;
    int watch;
    engine_lister *list;
    uint64_t due;
    struct table containers; /* by id */
};

void renames_notice(struct renames *renames, int watch)
{
    struct names_folder *folder = table_get_number(&renames->folders, (uint64_t)watch);
    if (folder)
        folder->due = MIN(folder->due, clock_monotonic() + GATHERING_TIME);
}

static struct names_folder *watch_folder(struct renames *renames, const struct identity *identity)
{
    int watch = file_watch(renames->inotify, identity->names_folder);
    if (watch < 0) {
        if (watch != -ENOENT)
            log_error("renames in %s are not followed: %s", identity->names_folder,
                      file_watch_failure(watch));
        return NULL;
    }

    struct names_folder *folder = table_get_number(&renames->folders, (uint64_t)watch);
    if (!folder) {
        folder = NEW(struct names_folder);
        *folder = (struct names_folder){ must_strdup(identity->names_folder), watch, identity->list_names,
                                         .due = NO_DEADLINE };
        table_put_number(&renames->folders, (uint64_t)watch, folder);
        renames_notice(renames, watch); /* the name was read before the watch began */
    }
    return folder;
}

void renames_add(struct renames *renames, struct name_watch *watch, const char *id,
                 const struct identity *identity, uint64_t *due)
{
    if (!watch->folder) {
        struct names_folder *folder = identity->names_folder ? watch_folder(renames, identity) : NULL;
        if (!folder || table_get(&folder->containers, id, strlen(id)))
            return;
        *watch = (struct name_watch){ .folder = folder, .id = must_strdup(id) };
        table_put(&folder->containers, id, strlen(id), watch);
    }
    watch->due = due;
    free(watch->name);
    watch->name = identity->name ? must_strdup(identity->name) : NULL;
}

void renames_remove(struct renames *renames, struct name_watch *watch)
{
    struct names_folder *folder = watch->folder;
    if (!folder)
        return;
    table_remove(&folder->containers, watch->id, strlen(watch->id));
    free(watch->id);
    free(watch->name);
    *watch = (struct name_watch){ 0 };
    if (folder->containers.count > 0)
        return;

    inotify_rm_watch(renames->inotify, folder->watch);
    table_remove_number(&renames->folders, (uint64_t)folder->watch);
    table_release(&folder->containers, NULL);
    free(folder->path);
    free(folder);
}

static void compare_name(const char *id, const char *name, void *userdata)
{
    const struct names_folder *folder = userdata;
    const struct name_watch *watch = table_get(&folder->containers, id, strlen(id));
    if (watch && !text_equal(watch->name ?: "", name))
        *watch->due = 0;
}

uint64_t renames_check(struct renames *renames)
{
    uint64_t now = clock_monotonic(), next = NO_DEADLINE;
    struct table_cursor cursor = { 0 };
    for (struct names_folder *folder; (folder = table_next(&renames->folders, &cursor));) {
        if (folder->due <= now) {
            folder->due = NO_DEADLINE;
            folder->list(folder->path, compare_name, folder);
        }
        next = MIN(next, folder->due);
    }
    return next;
}
