#include "cli/profile/destination.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/terminal/output.h"

#include <libgen.h>
#include <sys/stat.h>

void destination_release(struct destination *destination)
{
    free(destination->path);
    close_fd(&destination->fd);
}

/* Gives the descriptor of a new file in the folder of `path`. */
static int create_beside(const char *path, char **ret_path)
{
    const char *slash = strrchr(path, '/');
    *ret_path = must_format("%.*s.ociperf-XXXXXX", slash ? (int)(slash - path) + 1 : 0, path);
    int fd = mkostemp(*ret_path, O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static bool is_standard_output(const struct stat *file)
{
    struct stat output;
    return (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) != O_RDONLY && fstat(STDOUT_FILENO, &output) == 0 &&
           output.st_dev == file->st_dev && output.st_ino == file->st_ino;
}

static int prepare_file(struct destination *destination, const char *name)
{
    struct stat old;
    if (stat(name, &old) < 0) {
        if (errno != ENOENT)
            return -errno;
        destination->path = must_strdup(name);
    } else if (is_standard_output(&old)) {
        return 0;
    } else if (!S_ISREG(old.st_mode)) {
        destination->fd = open(name, O_WRONLY | O_NOCTTY | O_CLOEXEC);
        return destination->fd < 0 ? -errno : 0;
    } else {
        destination->path = realpath(name, NULL);
        if (!destination->path || access(name, W_OK) < 0)
            return -errno;
    }

    AUTO_FREE char *trial = NULL;
    AUTO_CLOSE int fd = create_beside(destination->path, &trial);
    if (fd < 0)
        return fd;
    unlink(trial);
    return 0;
}

int destination_prepare(struct destination *destination, const char *name, struct error *error)
{
    if (!name || text_equal(name, "-"))
        return 0;
    int r = prepare_file(destination, name);
    if (r < 0)
        return FAIL(error, r, "cannot write %s: %m", name);
    if (destination->path || destination->fd >= 0)
        destination->name = name;
    return 0;
}

bool destination_is_terminal(const struct destination *destination)
{
    return isatty(destination->name ? destination->fd : STDOUT_FILENO);
}

static int inherit_access(int fd, const char *path)
{
    struct stat old;
    if (stat(path, &old) < 0) {
        mode_t mask = umask(0);
        umask(mask);
        return fchmod(fd, DEFFILEMODE & ~mask) < 0 ? -errno : 0;
    }
    /* Only root may give a file away. */
    if (fchown(fd, old.st_uid, old.st_gid) < 0 && errno != EPERM && errno != EINVAL)
        return -errno;
    return fchmod(fd, old.st_mode & ACCESSPERMS) < 0 ? -errno : 0;
}

static int replace(const char *path, const struct buffer *contents)
{
    AUTO_FREE char *temporary = NULL;
    AUTO_CLOSE int fd = create_beside(path, &temporary);
    if (fd < 0)
        return fd;

    int r = file_write_all(fd, buffer_text(contents), contents->length) ?: inherit_access(fd, path);
    if (r == 0 && (fdatasync(fd) < 0 || rename(temporary, path) < 0))
        r = -errno;
    if (r < 0)
        unlink(temporary);
    return r;
}

int destination_write(const struct destination *destination, const struct buffer *contents)
{
    if (!destination->name)
        return output_print(contents);

    int r = destination->path ? replace(destination->path, contents)
                              : file_write_all(destination->fd, buffer_text(contents), contents->length);
    if (r < 0)
        log_error("cannot write %s: %s", destination->name, strerror(-r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int draft_open(struct draft *ret, const struct destination *destination)
{
    AUTO_FREE char *path = must_strdup(destination->path);
    *ret = (struct draft){ .fd = open(dirname(path), O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR) };
    if (ret->fd < 0) /* not every file system has such files */
        ret->fd = create_beside(destination->path, &ret->path);
    return MIN(ret->fd, 0);
}

void draft_release(struct draft *draft)
{
    if (draft->path && draft->fd >= 0)
        unlink(draft->path);
    free(draft->path);
    close_fd(&draft->fd);
}

static int name_draft(struct draft *draft, const char *beside)
{
    AUTO_FREE char *link = must_format("/proc/self/fd/%d", draft->fd);
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int fd = create_beside(beside, &path);
    if (fd < 0)
        return fd;
    if (unlink(path) < 0 || linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) < 0)
        return -errno;
    draft->path = MOVE(path);
    return 0;
}

int draft_commit(struct draft *draft, const struct destination *destination)
{
    if (fdatasync(draft->fd) < 0)
        return -errno;
    int r = draft->path ? 0 : name_draft(draft, destination->path);
    if (r == 0 && access(destination->path, F_OK) == 0)
        r = inherit_access(draft->fd, destination->path);
    if (r < 0)
        return r;
    if (rename(draft->path, destination->path) < 0)
        return -errno;
    free(MOVE(draft->path));
    return 0;
}
