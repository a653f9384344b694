#include "wrapper/hooks.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/bundle/bundle.h"
#include "lib/protocol/protocol.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define TIME_LIMIT SECOND
#define CONSEQUENCE "the container runs, but is not counted until you run `ociperf-hook adopt`: "

static int edit(const char *bundle, const char *chosen_socket, struct error *error)
{
    AUTO_FREE char *program = file_sibling_program(HOOK_PROGRAM);
    AUTO_FREE char *socket = file_absolute_path(protocol_socket_path(chosen_socket));
    const struct hook_entry entry = { .program = program, .socket = socket };
    AUTO_BUFFER struct buffer report = { 0 };

    int r = hook_entry_check(&entry, error);
    return r < 0 ? r : bundle_update(bundle, &entry, &report, error);
}

/* A child does the work, so that no crash, lack of memory or stuck disk reaches the runtime. */
void hooks_add(const char *bundle, const char *socket)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) {
        log_warning(CONSEQUENCE "cannot make a pipe: %m");
        return;
    }
    AUTO_CLOSE int child_is_gone = ends[0];
    AUTO_CLOSE int held_by_child = ends[1];

    pid_t child = fork();
    if (child < 0) {
        log_warning(CONSEQUENCE "cannot fork: %m");
        return;
    }
    if (child == 0) {
        struct error error;
        if (edit(bundle, socket, &error) < 0)
            log_warning(CONSEQUENCE "%s", error.text);
        _exit(EXIT_SUCCESS);
    }

    close_fd(&held_by_child);
    int status = 0;
    if (file_wait(child_is_gone, POLLIN, clock_monotonic() + TIME_LIMIT) == -ETIMEDOUT) {
        kill(child, SIGKILL);
        log_warning(CONSEQUENCE "adding the hooks to %s took too long", bundle);
    } else if (waitpid(child, &status, 0) == child && WIFSIGNALED(status)) {
        log_warning(CONSEQUENCE "adding the hooks to %s ended in signal %d", bundle, WTERMSIG(status));
    }
}
