#include "daemon/system/user_adoption.h"

#include "daemon/system/lockdown.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"

#include <signal.h>

/* Its user can take the hook over, so it gets neither the collector's log nor its terminal. */
static int detach(void)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing < 0 || setsid() < 0 || chdir("/") < 0)
        return -errno;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(nothing, fd) < 0)
            return -errno;
    return 0;
}

_Noreturn void user_adoption_run(const struct settings *settings, uid_t uid)
{
    const char *crun = must_format("%s/%u/crun", settings->user_runtime_dir, uid);
    const char *runc = must_format("%s/%u/runc", settings->user_runtime_dir, uid);
    const char *argv[] = { "ociperf-hook",   "adopt", "--follow",       "--socket", settings->socket,
                           "--runtime-root", crun,    "--runtime-root", runc,       NULL };

    /* The user may have no right to the folders on its way. */
    int program = open(file_sibling_program(argv[0]) ?: argv[0], O_PATH | O_CLOEXEC);
    int r = program < 0 ? -errno : lockdown_before_adoption(uid);
    if (r < 0) {
        log_error("the containers of uid %u are not adopted: %s", uid, strerror(-r));
        _exit(EXIT_FAILURE);
    }

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (detach() == 0)
        fexecve(program, (char *const *)argv, (char *const[]){ NULL });
    _exit(EXIT_FAILURE);
}
