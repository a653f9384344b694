#include "lib/base/atomic_file.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"

#include <libgen.h>
#include <sys/stat.h>

#define DRAIN_SIZE (60 * KIB)

void atomic_file_begin(struct atomic_file *file, const char *path, mode_t mode)
{
    *file = (struct atomic_file){ .path = must_strdup(path), .temporary_path = must_format("%s.tmp", path) };

    /* The folder may be another user's, as node_exporter's is: never write through what stands there. */
    unlink(file->temporary_path);
    file->fd = open(file->temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file->fd < 0 || fchmod(file->fd, mode) < 0)
        file->failure = -errno;
}

void atomic_file_set_group(struct atomic_file *file, gid_t group)
{
    if (file->failure == 0 && fchown(file->fd, (uid_t)-1, group) < 0)
        file->failure = -errno;
}

static void write_pending(struct atomic_file *file)
{
    if (file->failure == 0)
        file->failure = file_write_all(file->fd, file->pending.data, file->pending.length);
    buffer_truncate(&file->pending, 0);
}

void atomic_file_drain(struct atomic_file *file)
{
    if (file->pending.length >= DRAIN_SIZE)
        write_pending(file);
}

/* Or a power cut could take the new name back. The file is in place whether this works or not. */
static void sync_folder_of(char *path)
{
    AUTO_CLOSE int fd = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        fsync(fd);
}

int atomic_file_commit(struct atomic_file *file, bool durable)
{
    write_pending(file);

    int r = file->failure;
    if (r == 0 && durable && fdatasync(file->fd) < 0)
        r = -errno;
    if (file->fd >= 0 && close(file->fd) < 0 && r == 0)
        r = -errno;
    if (r == 0 && rename(file->temporary_path, file->path) < 0)
        r = -errno;
    if (r < 0 && file->fd >= 0)
        unlink(file->temporary_path);
    if (r == 0 && durable)
        sync_folder_of(file->path);

    buffer_release(&file->pending);
    free(file->path);
    free(file->temporary_path);
    return r;
}
