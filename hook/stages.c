#include "stages.h"

#include "fail_open.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "messages.h"
#include "requests.h"
#include "stall.h"

#include <unistd.h>

/* The waits end this long before the fail-open timer, so that they can say what they were waiting for. */
#define FAIL_OPEN_MARGIN (50 * MILLISECOND)

#define STATE_PROBE_TIME (200 * MILLISECOND)

static void prestart(const char *socket_path, const struct state *state, uint64_t deadline)
{
    struct error error;
    AUTO_CONTAINER struct container container;
    container_describe(state, deadline, &container);

    struct stall stall;
    stall_look_up(socket_path, &stall);
    int r = request_register(socket_path, ORIGIN_PRESTART, state, &container,
                             stall_deadline(&stall, deadline), &error);
    stall_conclude(&stall, r);
    if (r == -ETIMEDOUT)
        log_error("container %s starts before its counters are open: %s", state->id, error.text);
    else if (r == -EBUSY)
        log_error("container %s is not counted until it is adopted: %s", state->id, error.text);
    else if (r < 0)
        log_error("container %s is not counted: %s", state->id, error.text);
}

static void poststop(const char *socket_path, const struct state *state, uint64_t deadline)
{
    struct error error;
    struct stall stall;
    stall_look_up(socket_path, &stall);
    int r = request_finish(socket_path, state->id, stall_deadline(&stall, deadline), &error);
    stall_conclude(&stall, r);
    if (r < 0)
        log_error("cannot report the end of container %s: %s", state->id, error.text);
}

void stage_run(const struct options *options)
{
    uint64_t deadline = clock_monotonic() + options->timeout - MIN(options->timeout / 10, FAIL_OPEN_MARGIN);
    log_set_sink(messages_write);
    fail_open_arm(options->timeout);
    for (size_t i = 0; i < options->mistakes.count; i++)
        log_warning("%s: see ociperf-hook --help", options->mistakes.texts[i]);
    if (options->command == COMMAND_UNKNOWN)
        return;

    struct error error;
    AUTO_STATE struct state state = { 0 };
    if (state_read(STDIN_FILENO, deadline, &state, &error) < 0)
        log_error("cannot use the container's OCI state, which the runtime writes to standard input: %s",
                  error.text);
    else if (options->command == COMMAND_PRESTART)
        prestart(options->socket_path, &state, deadline);
    else
        poststop(options->socket_path, &state, deadline);
}

bool stage_has_state_waiting(void)
{
    struct error error;
    AUTO_STATE struct state state = { 0 };
    if (isatty(STDIN_FILENO))
        return false;
    int r = state_read(STDIN_FILENO, clock_monotonic() + STATE_PROBE_TIME, &state, &error);
    return r == 0 || r == -EFBIG;
}
