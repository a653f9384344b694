#include "wrapper/runtime.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <stdint.h>
#include <sys/stat.h>

#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* The files that a wrapper has run on the way here. A script or a copy named runc may lead back to us. */
#define TRIED "OCIPERF_RUNTIME_TRIED"

static const char *const usual_runtimes[] = { "runc", "crun" };

static bool is_this_program(const struct stat *file)
{
    struct stat self;
    return stat("/proc/self/exe", &self) == 0 && self.st_dev == file->st_dev && self.st_ino == file->st_ino;
}

/* -EDEADLK if the file leads back to the wrapper. */
static int become_file(char *path, char **argv)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return -errno;

    AUTO_FREE char *tried = must_strdup(getenv(TRIED) ?: "");
    AUTO_FREE char *mark = must_format("[%jx:%jx]", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    if (is_this_program(&file) || strstr(tried, mark))
        return -EDEADLK;

    AUTO_FREE char *with_mark = must_format("%s%s", tried, mark);
    char *own_name = argv[0];
    argv[0] = path;
    if (setenv(TRIED, with_mark, 1) == 0)
        execv(path, argv);
    int r = -errno;
    argv[0] = own_name;
    setenv(TRIED, tried, 1);
    return r;
}

static int become(const char *name, char **argv)
{
    if (strchr(name, '/')) {
        AUTO_FREE char *path = must_strdup(name);
        return become_file(path, argv);
    }

    const char *variable = getenv("PATH");
    AUTO_FREE char *folders = must_strdup(variable && *variable ? variable : USUAL_PATH);
    int result = -ENOENT;
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        /* The working folder is often the bundle, which is no place to take programs from. */
        if (folder[0] != '/')
            continue;
        AUTO_FREE char *path = must_format("%s/%s", folder, name);
        int r = become_file(path, argv);
        if (r != -ENOENT && r != -ENOTDIR)
            result = r;
    }
    return result;
}

int runtime_become(const char *chosen, char **argv, struct error *error)
{
    /* runc is no stand-in for a chosen runtime that fails: that one may isolate containers more strictly. */
    int r = chosen ? become(chosen, argv) : -EDEADLK;
    if (r != -EDEADLK)
        return FAIL(error, r, "cannot run %s (%m): correct $OCIPERF_RUNTIME or the setting 'runtime'",
                    chosen);

    for (size_t i = 0; i < ARRAY_SIZE(usual_runtimes); i++)
        become(usual_runtimes[i], argv);
    return FAIL(error, -ENOENT,
                "PATH has no runc or crun that runs, other than this wrapper: install one, or name it in "
                "$OCIPERF_RUNTIME or the setting 'runtime'");
}
