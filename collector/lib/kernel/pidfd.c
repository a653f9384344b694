#include "lib/kernel/pidfd.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"

#include <errno.h>
#include <poll.h>
#include <sys/wait.h>

bool pidfd_is_valid(int fd)
{
    /* Needs no right to the process, and reaps nothing. Any other kind of descriptor gives EBADF. */
    siginfo_t unused;
    return waitid(P_PIDFD, (id_t)fd, &unused, WEXITED | WNOHANG | WNOWAIT) == 0 || errno == ECHILD;
}

bool pidfd_has_exited(int pidfd)
{
    return file_wait(pidfd, POLLIN, 0) == 0;
}

pid_t pidfd_pid(int pidfd)
{
    AUTO_FREE char *path = must_format("/proc/self/fdinfo/%d", pidfd);
    AUTO_BUFFER struct buffer info = { 0 };
    int r = file_read_at(AT_FDCWD, path, 4 * KIB, &info);
    const char *line = strstr(buffer_text(&info), "\nPid:");
    return r == 0 && line ? (pid_t)strtol(line + strlen("\nPid:"), NULL, 10) : -1;
}
