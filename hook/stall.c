#include "stall.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"

#include <sys/stat.h>

/* The request is still sent, for the collector to find when it recovers. */
#define SHORT_WAIT (10 * MILLISECOND)

/* Then one hook waits in full again. */
#define BELIEVED_FOR MINUTE

/* The end of a line of /proc/net/unix, up to the path, for a stream that awaits accept and has no inode. */
#define UNACCEPTED " 0001 02     0 "

/* A rootless hook is root in its user namespace. */
static unsigned outer_uid(void)
{
    unsigned own = geteuid();
    AUTO_BUFFER struct buffer map = { 0 };
    if (own != 0 || file_read_at(AT_FDCWD, "/proc/self/uid_map", 16 * KIB, &map) < 0)
        return own;
    char *rest;
    return strtoul(buffer_text(&map), &rest, 10) == 0 ? (unsigned)strtoul(rest, NULL, 10) : own;
}

static char *path_for(unsigned uid, const char *socket_path)
{
    if (uid == 0)
        return must_format("%s.stuck", socket_path);
    AUTO_FREE char *folder = must_format("/run/user/%u", uid);
    return must_format("%s/ociperf-%u.stuck", access(folder, W_OK) == 0 ? folder : "/dev/shm", uid);
}

/* Root looks only at its own socket, which no user can fill. */
static bool has_backlog(unsigned uid, const char *socket_path)
{
    AUTO_FREE char *roots = must_format("%s" PROTOCOL_ROOT_SOCKET_SUFFIX, socket_path);
    AUTO_FREE char *wanted =
        must_format(UNACCEPTED "%s\n", uid == 0 && access(roots, F_OK) == 0 ? roots : socket_path);
    AUTO_BUFFER struct buffer sockets = { 0 };
    file_read_at(AT_FDCWD, "/proc/net/unix", 16 * MIB, &sockets);
    return memmem(buffer_text(&sockets), sockets.length, wanted, strlen(wanted));
}

void stall_look_up(const char *socket_path, struct stall *ret)
{
    unsigned uid = outer_uid();
    *ret = (struct stall){ .path = path_for(uid, socket_path), .since = clock_wall() };

    struct stat status;
    if (lstat(ret->path, &status) < 0 || status.st_uid != geteuid() || status.st_nlink != 1)
        return;
    uint64_t since = (uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec;
    uint64_t noted = (uint64_t)status.st_ctim.tv_sec * SECOND;
    ret->is_known = since <= ret->since && ret->since - noted < BELIEVED_FOR && has_backlog(uid, socket_path);
    if (ret->is_known)
        ret->since = since;
    else
        unlink(ret->path);
}

uint64_t stall_deadline(const struct stall *stall, uint64_t deadline)
{
    if (!stall->is_known)
        return deadline;
    uint64_t wall = clock_wall(), left = clock_until(deadline);
    uint64_t stuck_for = wall - MIN(wall, stall->since);
    return deadline - MIN(stuck_for, left - MIN(left, SHORT_WAIT));
}

void stall_conclude(struct stall *stall, int result)
{
    AUTO_FREE char *path = MOVE(stall->path);
    if (result != -ETIMEDOUT && stall->is_known)
        unlink(path);
    if (result != -ETIMEDOUT || stall->is_known)
        return;

    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct timespec since = clock_timespec(stall->since);
    if (fd >= 0)
        futimens(fd, (struct timespec[]){ since, since });
}
