/* ociperf-worker: unwinds and names the samples that the collector hands it. */
#include "lib/base/exit_status.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/kernel/descriptors.h"
#include "lib/profile/pprof.h"
#include "lib/sandbox/confinement.h"
#include "worker/chains.h"
#include "worker/dispatch.h"
#include "worker/fetch.h"
#include "worker/inspector/inspector.h"
#include "worker/pending_stacks.h"
#include "worker/sleeps.h"
#include "worker/slices/merge.h"
#include "worker/symbolizer/symbolizer.h"

#include <malloc.h>
#include <poll.h>

#define WATCH_SECONDS 3

struct state {
    struct worker worker;
    struct table sessions;
};

static void begin_session(struct state *state, uint64_t id, const struct worker_begin *begin)
{
    struct session *session = session_new(&state->worker, id, begin);
    session->symbolizer = symbolizer_link_new(begin);
    table_put_number(&state->sessions, id, session);
}

static void free_session(void *session)
{
    chains_release(session);
    sleeps_release(session);
    pending_stacks_release(session);
    symbolizer_link_free(session);
    session_free(session);
}

static void take_for_session(struct state *state, struct session *session, struct message *message)
{
    struct error error;

    switch (message->type) {
    case WORKER_BASE:
        if (pprof_read_stacks(message_body(message), message->size, session->profile, &error) < 0)
            session_warn(session, "the samples before the worker's restart are missing: %s", error.text);
        break;
    case WORKER_OPENER:
    case WORKER_NO_OPENER:
        fetch_set_opener(
            session, message->type == WORKER_OPENER ? channel_take_descriptor(&state->worker.channel) : -1);
        break;
    case WORKER_SYMBOLIZER:
    case WORKER_NO_SYMBOLIZER:
        symbolizer_link_start(session, message->type == WORKER_SYMBOLIZER
                                           ? channel_take_descriptor(&state->worker.channel)
                                           : -1);
        break;
    case WORKER_CHAIN:
        chains_take(session, message);
        break;
    case WORKER_PROGRESS:
        session->latest_time = MAX(session->latest_time, *(const uint64_t *)message_body(message));
        break;
    case WORKER_DROP:
        free_session(table_remove_number(&state->sessions, message->session));
        malloc_trim(0);
        break;
    default:
        dispatch_message(session, message);
    }
}

static void merge(struct channel *channel, const struct message *message)
{
    AUTO_BUFFER struct buffer merged = { 0 };
    merge_slices((struct span){ message_body(message), message->size }, &merged);
    memcpy(channel_post(channel, WORKER_MERGED, 0, merged.length), buffer_text(&merged), merged.length);
}

static void take_message(struct state *state, struct message *message)
{
    struct session *session = table_get_number(&state->sessions, message->session);
    confinement_blame(message->session);

    if (message->type == WORKER_PING)
        channel_post(&state->worker.channel, WORKER_PING, 0, 0);
    else if (message->type == WORKER_MERGE)
        merge(&state->worker.channel, message);
    else if (message->type == WORKER_BEGIN)
        begin_session(state, message->session, message_body(message));
    else if (session)
        take_for_session(state, session, message);

    if (message->type == WORKER_BEGIN || message->type == WORKER_DROP)
        confinement_limit_memory(state->sessions.count);
}

static int take_messages(struct state *state)
{
    struct message *message;
    int r = channel_receive(&state->worker.channel);
    while (r >= 0 && (r = channel_next(&state->worker.channel, &message)) > 0)
        take_message(state, message);
    return r;
}

/* `fds` gets the collector's channel, then each session's opener and symbolizer, in the table's order. */
static void wait_for_work(const struct state *state, struct pollfd *fds)
{
    const struct channel *channel = &state->worker.channel;
    uint64_t deadline = NO_DEADLINE;
    size_t count = 0;
    fds[count++] = (struct pollfd){ channel->fd, channel_queued(channel) > 0 ? POLLIN | POLLOUT : POLLIN, 0 };

    struct table_cursor cursor = { 0 };
    for (const struct session *session; (session = table_next(&state->sessions, &cursor));) {
        fds[count++] =
            (struct pollfd){ session->fetch.state == OPENER_BUSY ? session->fetch.fd : -1, POLLIN, 0 };
        fds[count++] = symbolizer_link_poll(session);
        deadline = MIN(deadline, fetch_deadline(session));
        if (pending_stacks_deadline(session) > clock_monotonic())
            deadline = MIN(deadline, pending_stacks_deadline(session));
    }
    struct timespec left = clock_timespec(deadline - MIN(deadline, clock_monotonic()));
    confinement_rest();
    ppoll(fds, count, deadline == NO_DEADLINE ? NULL : &left, NULL);
}

static int serve_once(struct state *state)
{
    AUTO_FREE struct pollfd *fds = NEW_ARRAY(struct pollfd, 1 + 2 * state->sessions.count);
    wait_for_work(state, fds);

    struct table_cursor cursor = { 0 };
    const struct pollfd *opener = fds + 1;
    for (struct session *session; (session = table_next(&state->sessions, &cursor)); opener += 2) {
        confinement_blame(session->id);
        if (opener->revents || (opener->fd >= 0 && clock_monotonic() >= fetch_deadline(session)))
            fetch_receive(session);
        if (opener[1].revents)
            symbolizer_link_receive(session);
    }
    int r = fds[0].revents & ~POLLOUT ? take_messages(state) : 0;

    cursor = (struct table_cursor){ 0 };
    for (struct session *session; (session = table_next(&state->sessions, &cursor));) {
        confinement_blame(session->id);
        dispatch_waiting(session);
        fetch_for_symbolizer(session);
        symbolizer_link_give_work(session);
        fetch_let_opener_go(session);
    }
    return r < 0 ? r : channel_send(&state->worker.channel);
}

static int serve(enum filter_mode filter)
{
    struct state state = {
        .worker.channel = { .fd = WORKER_CHANNEL_FD,
                            .message_max = WORKER_MESSAGE_MAX,
                            .takes_descriptors = true },
        .worker.kernel = { .kallsyms_fd = WORKER_KALLSYMS_FD, .modules_fd = WORKER_MODULES_FD },
    };
    TAILQ_INIT(&state.worker.binaries.all);

    running_kernel_begin(&state.worker.kernel);
    struct error error;
    if (confinement_enter(&state.worker.channel, WATCH_SECONDS, filter, &error) < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }
    if (binary_load_vdso(&state.worker.vdso, &error) < 0)
        log_warning("frames in the vDSO have no names: %s", error.text);

    int r;
    while ((r = serve_once(&state)) >= 0)
        continue;

    table_release(&state.sessions, free_session);
    binary_cache_release(&state.worker.binaries);
    if (state.worker.vdso)
        binary_free(state.worker.vdso);
    running_kernel_release(&state.worker.kernel);
    channel_release(&state.worker.channel);
    return r == -EPIPE || r == -ECONNRESET ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    const char *argument = argc == 2 || argc == 3 ? argv[1] : "";
    if (text_equal(argument, "--serve") || text_equal(argument, "--symbolize") ||
        text_equal(argument, "--inspect")) {
        struct error error;
        enum filter_mode filter = FILTER_ENFORCE;
        if (argv[2] && filter_mode_parse(argv[2], &filter, &error) < 0) {
            log_error("%s", error.text);
            return EXIT_FAILURE;
        }
        descriptors_raise_limit();
        if (text_equal(argument, "--symbolize"))
            symbolizer_serve(filter);
        if (text_equal(argument, "--inspect"))
            inspector_serve(filter);
        return serve(filter);
    }
    if (text_equal(argument, "--version"))
        return puts("ociperf-worker " OCIPERF_VERSION) < 0;

    bool asked = text_equal(argument, "--help") || text_equal(argument, "-h");
    fputs("Usage: ociperf-worker --serve|--symbolize|--inspect [enforce|log|off]\n\n"
          "Unwinds and names the samples of profiles. ociperfd starts it when it is needed; see 'ociperf "
          "profile'.\n",
          asked ? stdout : stderr);
    return asked ? EXIT_SUCCESS : EXIT_USAGE;
}
