#include "container/sandboxed.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>

/* Of its first argument. /proc/PID/comm has only "exe" for gVisor, and too few letters for Kata. */
static bool program_starts_with(pid_t pid, const char *prefix)
{
    AUTO_FREE char *path = must_format("/proc/%d/cmdline", pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char words[PATH_MAX] = { 0 };
    return fd >= 0 && read(fd, words, sizeof words - 1) > 0 && text_after(basename(words), prefix);
}

enum sandbox_kind sandboxed_kind(const struct state *state)
{
    /* Adoption finds only runc's and crun's containers, which by then choose their own arguments. */
    if (state->start_ticks != 0)
        return SANDBOX_NONE;
    if (program_starts_with(state->pid, "runsc-sandbox"))
        return SANDBOX_GVISOR;
    /* Kata gives the pid of some hypervisor, or of its own thread, so it is known as the caller. */
    return program_starts_with(getppid(), "containerd-shim-kata") ? SANDBOX_KATA : SANDBOX_NONE;
}

bool sandboxed_is_gofer(pid_t pid)
{
    return program_starts_with(pid, "runsc-gofer");
}
