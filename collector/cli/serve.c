/* Hands over to ociperf-serve, which reads the options: see serve/main.c. */
#include "cli/command.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"

#define PROGRAM "ociperf-serve"

static int run_serve(struct invocation *invocation)
{
    AUTO_FREE char *path = file_sibling_program(PROGRAM);
    if (!path) {
        log_error("cannot find " PROGRAM ", since /proc is not mounted: run it directly");
        return EXIT_FAILURE;
    }

    AUTO_FREE char **arguments = NEW_ARRAY(char *, (size_t)invocation->argc + 1);
    arguments[0] = path;
    for (int i = 1; i < invocation->argc; i++)
        arguments[i] = invocation->argv[i];
    if (invocation->socket)
        setenv("OCIPERF_SOCKET", invocation->socket, true);
    execv(path, arguments);
    log_error("cannot run %s, which belongs beside ociperf: %m", path);
    return EXIT_FAILURE;
}

const struct command command_serve = {
    .name = "serve",
    .summary = "offer the metrics, and profiles, over HTTP",
    .run = run_serve,
};
