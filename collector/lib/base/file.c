#include "lib/base/file.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"

#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/stat.h>

int file_read_all(int fd, size_t limit, struct buffer *contents)
{
    for (size_t total = 0;;) {
        size_t room = MIN(MAX(total, 4 * KIB - 1), limit - total + 1);
        ssize_t size = read(fd, buffer_reserve(contents, room), room);
        if (size < 0 && errno == EINTR)
            continue;
        if (size <= 0)
            return size < 0 ? -errno : 0;
        buffer_commit(contents, (size_t)size);
        total += (size_t)size;
        if (total > limit)
            return -EFBIG;
    }
}

int file_read_at(int directory_fd, const char *path, size_t limit, struct buffer *contents)
{
    struct stat status;
    AUTO_CLOSE int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
    return file_read_all(fd, limit, contents);
}

int file_explain(int code, const char *name, size_t limit, struct error *error)
{
    if (code == -EFBIG)
        return FAIL(error, code, "%s is larger than the limit of %zu bytes", name, limit);
    if (code == -EINVAL)
        return FAIL(error, code, "%s is not a regular file", name);
    return FAIL(error, code, "cannot read %s: %m", name);
}

FILE *file_open_stream(int directory_fd, const char *path)
{
    int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
    if (!stream)
        close_fd(&fd);
    return stream;
}

DIR *file_open_listing(int directory_fd, const char *path)
{
    int fd = openat(directory_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        close_fd(&fd);
    return listing;
}

int file_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return -errno;
        done += (size_t)MAX(written, 0);
    }
    return 0;
}

int file_wait(int fd, short events, uint64_t deadline)
{
    for (;;) {
        struct timespec left = clock_timespec(clock_until(deadline));
        struct pollfd waited = { .fd = fd, .events = events };
        int ready = ppoll(&waited, 1, deadline == NO_DEADLINE ? NULL : &left, NULL);
        if (ready >= 0)
            return ready > 0 ? 0 : -ETIMEDOUT;
        if (errno != EINTR)
            return -errno;
    }
}

int file_watch(int inotify, const char *path)
{
    int watch =
        inotify_add_watch(inotify, path, IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_ONLYDIR);
    return watch < 0 ? -errno : watch;
}

int file_watch_or_await(int inotify, const char *path)
{
    int r = file_watch(inotify, path);
    if (r != -ENOENT)
        return r;

    /* It may appear before its parent is watched. */
    AUTO_FREE char *copy = must_strdup(path);
    const char *parent = dirname(copy);
    if (strcmp(parent, path) != 0)
        r = file_watch_or_await(inotify, parent);
    return r < 0 ? r : file_watch(inotify, path);
}

const char *file_watch_failure(int code)
{
    return code == -ENOSPC ? "no inotify watch is left: raise fs.inotify.max_user_watches" : strerror(-code);
}

bool file_is_folder(int fd)
{
    struct statx status;
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0 &&
           S_ISDIR(status.stx_mode);
}

int file_make_directories(const char *path, mode_t mode)
{
    int r = mkdir(path, mode) < 0 ? -errno : 0;
    if (r == -ENOENT && strchr(path, '/')) {
        r = file_make_parent(path, mode);
        if (r == 0)
            r = mkdir(path, mode) < 0 ? -errno : 0;
    }
    if (r != -EEXIST)
        return r;

    struct stat status;
    if (stat(path, &status) < 0)
        return -errno;
    return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
}

int file_make_parent(const char *path, mode_t mode)
{
    AUTO_FREE char *copy = must_strdup(path);
    return file_make_directories(dirname(copy), mode);
}

char *file_absolute_path(const char *path)
{
    char folder[PATH_MAX];
    if (path[0] == '/' || !getcwd(folder, sizeof folder))
        return must_strdup(path);
    return must_format("%s/%s", folder[1] ? folder : "", path);
}

char *file_sibling_program(const char *name)
{
    char self[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", self, sizeof self - 1);
    if (length < 0)
        return NULL;
    self[length] = '\0';
    return must_format("%s/%s", dirname(self), name);
}
