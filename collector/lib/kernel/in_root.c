#include "lib/kernel/in_root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A rename or a mount anywhere on the host makes a lookup through ".." give up. */
#define ATTEMPTS_MAX 16

int in_root_find(int root, const char *path)
{
    const struct open_how how = { .flags = O_PATH | O_CLOEXEC,
                                  .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
    for (int attempt = 1;; attempt++) {
        int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
        if (fd >= 0 || errno != EAGAIN || attempt == ATTEMPTS_MAX)
            return fd < 0 ? -errno : fd;
    }
}
