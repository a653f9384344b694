#include "storage/reserve.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>

/* It must not be what fills a small disk. */
#define PART_OF_FREE_ROOM 4

static char *path_in(const char *folder)
{
    return must_format("%s/reserve", folder);
}

void reserve_fill(const char *folder, uint64_t state_size)
{
    AUTO_FREE char *path = path_in(folder);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    struct stat file;
    struct statfs disk;
    if (fd < 0 || fstat(fd, &file) < 0 || fstatfs(fd, &disk) < 0)
        return;

    uint64_t held = (uint64_t)file.st_size;
    uint64_t wanted = MIN(RESERVE_FOR_HISTORY + state_size,
                          (held + disk.f_bavail * (uint64_t)disk.f_bsize) / PART_OF_FREE_ROOM);
    if (wanted > held)
        fallocate(fd, 0, 0, (off_t)wanted);
}

void reserve_release(const char *folder)
{
    AUTO_FREE char *path = path_in(folder);
    unlink(path);
}
