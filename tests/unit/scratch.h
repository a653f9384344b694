/* A test's own working folder, as cmocka's set-up and tear-down. */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"

#include <err.h>
#include <ftw.h>
#include <sys/stat.h>

static inline int scratch_enter(void **state)
{
    char *path = must_strdup("/tmp/ociperf-XXXXXX");
    *state = path;
    return mkdtemp(path) ? chdir(path) : -1;
}

static inline int scratch_remove(const char *path, UNUSED const struct stat *status, UNUSED int type,
                                 UNUSED struct FTW *place)
{
    return remove(path);
}

static inline int scratch_leave(void **state)
{
    AUTO_FREE char *path = *state;
    return chdir("/") < 0 ? -1 : nftw(path, scratch_remove, 16, FTW_DEPTH | FTW_PHYS);
}

static inline void scratch_write(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || file_write_all(fd, text, strlen(text)) < 0)
        err(1, "%s", path);
}
