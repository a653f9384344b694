#include "opener/identity.h"

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/sandbox/privileges.h"
#include "opener/links.h"
#include "opener/member.h"

#include <linux/nsfs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define LOOK_ANYWHERE (CAPABILITY(DAC_READ_SEARCH) | CAPABILITY(SYS_PTRACE))

/* The one directly below ours on the way to the container's, which holds all of the owner's ids. */
static int open_owners_namespace(uid_t owner, int cgroup_fd)
{
    struct stat ours;
    struct stat status;
    if (stat("/proc/self/ns/user", &ours) < 0)
        return -errno;

    for (AUTO_CLOSE int fd = member_open_any(cgroup_fd, "ns/user"); fd >= 0;) {
        AUTO_CLOSE int parent = ioctl(fd, NS_GET_PARENT);
        if (parent < 0 || fstat(parent, &status) < 0)
            break;
        uid_t maker;
        if (status.st_ino == ours.st_ino && status.st_dev == ours.st_dev)
            return ioctl(fd, NS_GET_OWNER_UID, &maker) == 0 && maker == owner ? MOVE_FD(fd) : -EPERM;
        close_fd(&fd);
        fd = MOVE_FD(parent);
    }
    return -ENOENT;
}

int identity_become(const struct opener_scope *scope)
{
    if (scope->owner == 0)
        return privileges_become(0)
                   ?: privileges_keep(LOOK_ANYWHERE | CAPABILITY_OR_ADMIN(CHECKPOINT_RESTORE));

    AUTO_CLOSE int namespace = open_owners_namespace(scope->owner, scope->cgroup_fd);
    int r = privileges_become(scope->owner) ?: links_start_finder(scope);
    if (r < 0)
        return r;
    if (namespace < 0)
        return privileges_keep(0);

    r = privileges_join(namespace);
    if (r < 0)
        log_warning(
            "cannot join the user namespace of a container of user %u, so some of its frames may lack "
            "names: %s; a unit needs RestrictNamespaces=user",
            scope->owner, strerror(-r));
    return privileges_keep(r < 0 ? 0 : LOOK_ANYWHERE);
}
