#include "opener/links.h"

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/protocol/packet.h"
#include "lib/sandbox/privileges.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/vfs.h>

struct range {
    uint64_t start;
    uint64_t end;
};

static int finder = -1;

static int follow(int member, struct range range)
{
    /* Elsewhere, a link of that name could lead through a folder that is closed to the owner. */
    struct statfs file_system;
    if (fstatfs(member, &file_system) < 0 || file_system.f_type != PROC_SUPER_MAGIC)
        return -EBADF;

    AUTO_FREE char *path = must_format("map_files/%" PRIx64 "-%" PRIx64, range.start, range.end);
    int handle = openat(member, path, O_PATH | O_CLOEXEC);
    return handle < 0 ? -errno : handle;
}

static bool serve_one(int channel)
{
    struct range range;
    AUTO_CLOSE int member = -1;
    if (packet_receive(channel, &range, sizeof range, &member, &(size_t){ 1 }, 0) != sizeof range)
        return false;
    AUTO_CLOSE int handle = follow(member, range);
    int failure = MIN(handle, 0);
    return packet_send(channel, &failure, sizeof failure, &handle, handle >= 0, 0) > 0;
}

static _Noreturn void serve(int channel, const struct opener_scope *scope)
{
    prctl(PR_SET_NAME, "ociperf-links");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(scope->channel);
    close(scope->cgroup_fd);
    close(scope->root_fd);

    /* The folder is closed to other users, even to the owner of the process's user namespace. */
    struct error error;
    int r = privileges_keep(CAPABILITY_OR_ADMIN(CHECKPOINT_RESTORE) | CAPABILITY(DAC_READ_SEARCH));
    r = r < 0 ? FAIL(&error, r, "an opener cannot give up capabilities: %m")
              : syscall_filter_enter(FILTER_OPENER, scope->filter, 0, &error);
    if (r < 0) {
        log_error("%s", error.text);
        _exit(EXIT_FAILURE);
    }
    while (serve_one(channel))
        continue;
    _exit(EXIT_SUCCESS);
}

int links_start_finder(const struct opener_scope *scope)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];

    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0) {
        close_fd(&ours);
        serve(theirs, scope);
    }
    finder = MOVE_FD(ours);
    return 0;
}

int links_find(int member, uint64_t start, uint64_t end)
{
    const struct range range = { start, end };
    if (finder < 0)
        return follow(member, range);

    int failure;
    AUTO_CLOSE int handle = -1;
    if (packet_send(finder, &range, sizeof range, &member, 1, 0) < 0 ||
        packet_receive(finder, &failure, sizeof failure, &handle, &(size_t){ 1 }, 0) != sizeof failure)
        return -EPIPE;
    return failure < 0 ? failure : MOVE_FD(handle);
}
