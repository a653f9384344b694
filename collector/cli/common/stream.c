#include "cli/common/stream.h"

#include "cli/common/ask.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/protocol/client.h"
#include "lib/terminal/output.h"
#include "lib/text/json_output.h"
#include "lib/text/parse.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#define PENDING_OUTPUT_MAX (64 * KIB)
#define WAITING_STEP (200 * MILLISECOND)

struct stream {
    const struct invocation *invocation;
    const struct stream_reader *reader;
    struct client *client;
    struct buffer out;
    uint64_t may_idle_until; /* 0 before `ready`: idle containers are the only good reason for silence */
};

static volatile sig_atomic_t collector_fd, stop_was_asked;

static void set_stop_handler(void (*handler)(int))
{
    struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART };
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

/* All is done in the handler, so that both signals work while a write to standard output blocks. */
static void ask_to_stop(UNUSED int number)
{
    int saved = errno;
    set_stop_handler(SIG_DFL);
    stop_was_asked = true;
    send(collector_fd, "\n", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    errno = saved;
}

/* -ECANCELED is a failure of which no more is to be said. */
static int flush(struct stream *stream)
{
    if (stream->out.length == 0)
        return 0;
    int status = output_print(&stream->out);
    buffer_truncate(&stream->out, 0);
    return status == EXIT_SUCCESS ? 0 : -ECANCELED;
}

static int poll_until_timeout(const struct stream *stream, struct pollfd *fds, size_t fd_count)
{
    void (*while_waiting)(void) = stream->reader->while_waiting;
    int count = 0;

    for (uint64_t left = stream->invocation->timeout; left > 0 && count == 0;) {
        uint64_t step = while_waiting ? MIN(left, WAITING_STEP) : left;
        struct timespec timeout = clock_timespec(step);
        if (while_waiting)
            while_waiting();
        count = ppoll(fds, fd_count, &timeout, NULL);
        left -= step;
    }
    return count;
}

static int wait_for_more(struct stream *stream, struct error *error)
{
    const struct invocation *invocation = stream->invocation;
    bool answer_is_due = stop_was_asked || clock_monotonic() >= stream->may_idle_until;
    /* A pipe whose reader has gone gives POLLERR, which shows even if there is never a line to write. */
    struct pollfd fds[] = { { .fd = client_fd(stream->client), .events = POLLIN },
                            { .fd = stream->reader->prints_nothing ? -1 : STDOUT_FILENO } };

    int count = poll_until_timeout(stream, fds, ARRAY_SIZE(fds));
    if (count < 0 && errno != EINTR)
        return FAIL(error, -errno, "cannot wait for the collector: %m");
    if (count == 0 && answer_is_due)
        return FAIL(error, -ETIMEDOUT,
                    "the collector at %s did not answer within %s: it is stopped or overloaded. See its log, "
                    "or wait longer with --timeout",
                    invocation->socket, format_duration(invocation->timeout).text);
    return fds[1].revents ? -ECANCELED : 0;
}

/* The collector puts the type first. A sample that is spelled otherwise is only slower. */
static bool starts_as_sample(const char *line)
{
    const char *type = text_after(line, "{\"type\":");
    return type && text_after(type + strspn(type, " "), "\"sample\"");
}

uint64_t stream_recording_duration(json_object *item)
{
    double seconds;
    if (!text_equal(json_string(item, "type") ?: "", "recording") ||
        !json_number(item, "duration", &seconds) || !(seconds > 0))
        return 0;
    return clock_from_seconds(MIN(seconds, clock_seconds(STREAM_DURATION_MAX)));
}

/* Gives 0 at the closing line, else 1. */
static int take_line(struct stream *stream, struct error *error)
{
    const struct stream_reader *reader = stream->reader;
    const char *line = client_line(stream->client);
    AUTO_JSON json_object *item = NULL;

    if (!reader->skips_parsing || !starts_as_sample(line)) {
        int r = client_parse_line(stream->client, &item, error);
        if (r == 0)
            ask_log_warnings(item);
        if (r <= 0)
            return r;
    }

    const char *type = json_string(item, "type") ?: "";
    if (text_equal(type, "ready"))
        stream->may_idle_until = reader->duration ? clock_monotonic() + reader->duration : NO_DEADLINE;
    if (text_equal(type, "recording"))
        stream->may_idle_until = clock_monotonic() + stream_recording_duration(item);
    if (text_equal(type, "warning"))
        log_warning("%s", json_string(item, "text") ?: "");
    else
        reader->take(reader->context, line, item, &stream->out);
    return 1;
}

static int read_to_end(struct stream *stream, struct error *error)
{
    for (;;) {
        int r = client_next_line(stream->client, 0, error);
        if (r == -ETIMEDOUT) {
            r = flush(stream) ?: wait_for_more(stream, error);
        } else if (r == 0) {
            r = take_line(stream, error);
            if (r == 0)
                return 0;
            if (r > 0 && stream->out.length >= PENDING_OUTPUT_MAX)
                r = flush(stream);
        }
        if (r < 0)
            return r;
    }
}

int stream_follow(const struct invocation *invocation, struct buffer *request,
                  const struct stream_reader *reader)
{
    struct stream stream = { .invocation = invocation, .reader = reader };
    struct error error;

    json_close_line(request);
    int r = client_ask(invocation->socket, request, NULL, 0, clock_monotonic() + invocation->timeout,
                       &stream.client, &error);
    if (r >= 0) {
        collector_fd = client_fd(stream.client);
        stop_was_asked = false;
        set_stop_handler(ask_to_stop);
        r = read_to_end(&stream, &error);
        collector_fd = -1;
        client_free(stream.client);
    }

    bool printed = flush(&stream) == 0;
    set_stop_handler(SIG_DFL);
    buffer_release(&stream.out);
    if (r < 0 && r != -ECANCELED)
        log_error("%s", error.text);
    return r >= 0 && printed ? EXIT_SUCCESS : EXIT_FAILURE;
}
