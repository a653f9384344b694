#include "server/delegation.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/kernel/cgroup.h"
#include "lib/kernel/cgroup_mount.h"
#include "lib/kernel/pidfd.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define DEPTH_MAX 64

/* To delegate is to hand over the folder and the right to move processes into it. */
static bool is_delegated(int fd, uid_t uid)
{
    struct stat folder;
    struct stat members;
    return fstat(fd, &folder) == 0 && folder.st_uid == uid && fstatat(fd, "cgroup.procs", &members, 0) == 0 &&
           members.st_uid == uid;
}

/* Goes down from the hierarchy's root, and says whether it passed a cgroup that is delegated to `uid`. */
static int descend(const char *path, uid_t uid, bool *ret_delegated, struct error *error)
{
    AUTO_CLOSE int fd = cgroup_open_path("/", error);
    if (fd < 0)
        return fd;

    AUTO_FREE char *copy = must_strdup(path);
    unsigned depth = 0;
    *ret_delegated = false;
    for (char *rest = copy + (*path == '/'), *name; !text_equal(path, "/") && (name = strsep(&rest, "/"));) {
        if (*path != '/' || !*name || text_equal(name, ".") || text_equal(name, "..") || ++depth > DEPTH_MAX)
            return FAIL(error, -EINVAL,
                        "'%.256s' is not a cgroup's path: write it as /proc/PID/cgroup does, at most %d deep",
                        path, DEPTH_MAX);
        int child = openat(fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (child < 0)
            return FAIL(error, -errno, "the collector cannot open its cgroup %.256s: %m", path);
        close_fd(&fd);
        fd = child;
        *ret_delegated = *ret_delegated || is_delegated(fd, uid);
    }
    return MOVE_FD(fd);
}

/* Asks nothing of the file system behind `theirs`, which may be the user's own and never answer. */
static bool is_same_folder(int theirs, int ours)
{
    struct statx claimed;
    struct stat real;
    return statx(theirs, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &claimed) == 0 &&
           fstat(ours, &real) == 0 && claimed.stx_ino == real.st_ino &&
           makedev(claimed.stx_dev_major, claimed.stx_dev_minor) == real.st_dev;
}

static int check_first_process(const struct registration *registration, int cgroup_fd, struct error *error)
{
    pid_t pid = registration->run->container->pid;
    int pidfd = registration->pidfd;

    /* In this order: what has ended meanwhile is in no cgroup, and will be recorded as missed. */
    bool is_there = pid == 0 || cgroup_has_process(cgroup_fd, pid) > 0;
    bool is_its_pidfd = pidfd < 0 || pidfd_pid(pidfd) == pid;
    if ((pidfd >= 0 && pidfd_has_exited(pidfd)) || cgroup_is_populated(cgroup_fd) == 0)
        return 0;
    if (!is_there)
        return FAIL(error, -EPERM, "its first process, pid %d, is not in its cgroup", pid);
    return is_its_pidfd ? 0 : FAIL(error, -EPERM, "its pidfd is not that of its first process, pid %d", pid);
}

int delegation_check(struct registration *registration, struct error *error)
{
    const struct container *container = registration->run->container;
    AUTO_CLOSE int theirs = MOVE_FD(registration->cgroup_fd);
    bool delegated;

    AUTO_CLOSE int ours = descend(container->cgroup_path, container->uid, &delegated, error);
    if (ours < 0)
        return ours;
    if (!is_same_folder(theirs, ours))
        return FAIL(error, -EPERM, "its descriptor is not that of the cgroup %.256s", container->cgroup_path);
    if (!delegated)
        return FAIL(error, -EPERM,
                    "its cgroup %.256s is not delegated to uid %u: run it below user@%u.service, as rootless "
                    "podman does with cgroup v2 and the systemd cgroup manager",
                    container->cgroup_path, container->uid, container->uid);

    int r = check_first_process(registration, ours, error);
    if (r == 0)
        registration->cgroup_fd = MOVE_FD(ours);
    return r;
}
