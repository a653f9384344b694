#include "lib/model/run.h"

#include <sys/wait.h>

#define SIGNAL_CODE_BASE 128

const char *const run_state_names[RUN_STATE_COUNT] = {
    [RUN_RUNNING] = "running",
    [RUN_ENDED] = "ended",
    [RUN_REFUSED] = "refused",
};

const char *const run_origin_names[ORIGIN_COUNT] = {
    [ORIGIN_PRESTART] = "prestart",
    [ORIGIN_ADOPT] = "adopt",
    [ORIGIN_ADD] = "add",
};

const char *const quality_mark_names[QUALITY_MARK_COUNT] = {
    [QUALITY_LATE_START] = "late-start",     [QUALITY_GAP] = "gap",
    [QUALITY_MULTIPLEXED] = "multiplexed",   [QUALITY_SHARED_CGROUP] = "shared-cgroup",
    [QUALITY_LOST_SAMPLES] = "lost-samples", [QUALITY_SANDBOXED] = "sandboxed",
};

void run_free(struct run *run)
{
    container_unref(run->container);
    counts_release(&run->counts);
    waits_release(&run->waits);
    warnings_release(&run->warnings);
    free(run->config.events);
    free(run->command.program);
    free(run->error);
    free(run);
}

unsigned exit_code_of(int status)
{
    return (unsigned)(WIFSIGNALED(status) ? SIGNAL_CODE_BASE + WTERMSIG(status) : WEXITSTATUS(status));
}

/* By the code, since a shell or an init passes its child's crash on as one. */
bool exit_is_failure(unsigned code, bool was_stopped)
{
    static const unsigned crashes[] = { SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };
    for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
        if (code == SIGNAL_CODE_BASE + crashes[i])
            return true;
    return code != 0 && !was_stopped;
}

bool run_has_failed(const struct run *run)
{
    return run->exit.is_known && exit_is_failure(exit_code_of(run->exit.status), run->exit.was_stopped);
}
