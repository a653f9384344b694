#include "events/tracepoints.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/text/parse.h"

int tracepoints_folder(const char *const *roots, char **ret, struct error *error)
{
    for (const char *const *root = roots; *root; root++) {
        AUTO_FREE char *folder = must_format("%s/events", *root);
        if (faccessat(AT_FDCWD, folder, X_OK, AT_EACCESS) == 0) {
            *ret = MOVE(folder);
            return 0;
        }
        if (errno == EACCES && root == roots)
            return FAIL(error, -EACCES,
                        "the collector may not read %s: mount tracefs with a gid= and mode= that let it",
                        *root);
    }
    return FAIL(error, -ENOENT,
                "tracepoints need tracefs, which is not mounted: run 'mount -t tracefs nodev %s'", roots[0]);
}

/* Without '/' and '.', a name cannot leave the folder. */
static const char name_characters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

int tracepoint_id(const char *folder, const char *name, uint64_t *ret)
{
    size_t length = strspn(name, name_characters);
    if (length == 0 || name[length] != ':')
        return -ENOENT;
    const char *event = name + length + 1;
    if (!*event || event[strspn(event, name_characters)])
        return -ENOENT;

    AUTO_FREE char *path = must_format("%s/%.*s/%s/id", folder, (int)length, name, event);
    AUTO_BUFFER struct buffer text = { 0 };
    struct error error;
    int r = file_read_at(AT_FDCWD, path, 32, &text);
    if (r < 0)
        return r == -ENOTDIR ? -ENOENT : r;
    return parse_number(buffer_text(&text), 0, UINT32_MAX, ret, &error);
}

void tracepoints_of_system(const char *folder, const char *system, struct name_list *list)
{
    AUTO_FREE char *path = must_format("%s/%s", folder, system);
    AUTO_NAME_LIST struct name_list events = { 0 };
    name_list_read(&events, path, DT_DIR);
    for (size_t i = 0; i < events.count; i++)
        name_list_add(list, must_format("%s:%s", system, events.names[i]));
}

void tracepoints_consider(const char *folder, struct near_matches *nearest)
{
    AUTO_FREE char *word = must_strndup(nearest->word, strcspn(nearest->word, ":"));
    AUTO_NAME_LIST struct name_list systems = { 0 };
    AUTO_NAME_LIST struct name_list names = { 0 };
    struct near_matches system = { .word = word };

    name_list_read(&systems, folder, DT_DIR);
    name_list_consider(&systems, &system);
    if (system.count > 0)
        tracepoints_of_system(folder, system.names[0], &names);
    name_list_consider(&names, nearest);
}
