#include "lib/bundle/hook_copy.h"

#include "lib/base/atomic_file.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/bundle/hook_entry.h"

#include <libgen.h>
#include <sys/file.h>

#define HOOK_SIZE_MAX (256 * MIB)

static int replace(const char *path, const struct buffer *contents)
{
    int r = file_make_parent(path, 0755);
    if (r < 0)
        return r;

    /* Two writers share one temporary name, so one could put the other's half in place. */
    AUTO_FREE char *copy = must_strdup(path);
    AUTO_CLOSE int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) < 0)
        return -errno;

    /* A hook that is executing keeps the old file. */
    struct atomic_file file;
    atomic_file_begin(&file, path, 0755);
    buffer_add(&file.pending, contents->data, contents->length);
    return atomic_file_commit(&file, true);
}

int hook_copy(const char *path, struct error *error)
{
    AUTO_FREE char *source = file_sibling_program(HOOK_PROGRAM);
    AUTO_BUFFER struct buffer contents = { 0 };
    int r = source ? file_read_at(AT_FDCWD, source, HOOK_SIZE_MAX, &contents) : -ENOENT;
    if (r < 0)
        return FAIL(error, r, "cannot read " HOOK_PROGRAM ", which belongs beside this program: %m");
    r = replace(path, &contents);
    return r < 0 ? FAIL(error, r, "cannot copy the hook to %s: %m; choose another folder with --copy-hook-to",
                        path)
                 : 0;
}
