#include "server/connection.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/loop/async_close.h"
#include "lib/loop/priorities.h"
#include "lib/text/json_output.h"

#include <sys/socket.h>

#define REQUEST_SECONDS 5
#define STALLED_REPLY_SECONDS 60

enum phase {
    PHASE_RECEIVING,
    PHASE_REPLYING,
    PHASE_CLOSING /* the reply's last line is in the output */
};

struct connection {
    struct connections *owner;
    int fd;
    enum phase phase;
    bool broken;
    bool may_retry;   /* it was turned away unread */
    bool awake;       /* these two are for a reply that waits */
    bool input_ended; /* the client will send no more */
    struct request request;
    struct buffer output;
    struct reply_stream stream;
    sd_event_source *io;
    sd_event_source *timer;
    TAILQ_ENTRY(connection) link;
};

static bool is_root(const struct connection *connection)
{
    return connection->request.caller.uid == 0;
}

static void release_request(struct connection *connection)
{
    struct request *request = &connection->request;
    if (request->needs_async_close && request->fd_count > 0) {
        quota_async_close(&connection->owner->quota, request->caller.uid, request->fds, request->fd_count);
        request->fd_count = 0;
    }
    request_release(request);
}

/* Any read of a user's socket, and its closing, may drop descriptors. */
#define WITH_CLOSE_ALARM(connection, call)                                                                   \
    ({                                                                                                       \
        if (!is_root(connection))                                                                            \
            close_alarm_start();                                                                             \
        typeof(call) result_ = (call);                                                                       \
        if (!is_root(connection))                                                                            \
            close_alarm_stop();                                                                              \
        result_;                                                                                             \
    })

static void connection_free(struct connection *connection)
{
    TAILQ_REMOVE(&connection->owner->list, connection, link);
    connection->owner->count--;
    user_usage_remove(&connection->owner->quota.connections, connection->request.caller.uid, 1);
    if (connection->stream.release)
        connection->stream.release(connection->stream.state);
    sd_event_source_disable_unref(connection->io);
    sd_event_source_disable_unref(connection->timer);
    release_request(connection);
    buffer_release(&connection->output);
    WITH_CLOSE_ALARM(connection, close(connection->fd));
    free(connection);
}

static void flush(struct connection *connection)
{
    if (connection->broken || connection->output.length == 0)
        return;
    ssize_t size =
        send(connection->fd, connection->output.data, connection->output.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size >= 0)
        buffer_drop(&connection->output, (size_t)size);
    else
        connection->broken = errno != EAGAIN;
}

static void open_last_line(struct connection *connection, const char *type)
{
    json_open_object(&connection->output, NULL);
    json_put_unsigned(&connection->output, "version", PROTOCOL_VERSION);
    json_put_string(&connection->output, "type", type);
    connection->phase = PHASE_CLOSING;
}

bool connection_done(struct connection *connection, const char *result, const struct warnings *warnings)
{
    open_last_line(connection, "done");
    if (result)
        json_put_string(&connection->output, "result", result);
    warnings_put_json(warnings ?: &(struct warnings){ 0 }, &connection->output);
    json_close_line(&connection->output);
    flush(connection);
    return !connection->broken;
}

void connection_fail(struct connection *connection, const struct error *error)
{
    open_last_line(connection, "error");
    json_put_string(&connection->output, "error", error->text);
    if (connection->may_retry)
        json_put_boolean(&connection->output, "retry", true);
    json_close_line(&connection->output);
    flush(connection);
}

struct buffer *connection_output(struct connection *connection)
{
    return &connection->output;
}

void connection_stream(struct connection *connection, struct reply_stream stream)
{
    connection->stream = stream;
}

static bool is_waiting_reply(const struct connection *connection)
{
    return connection->stream.stop && connection->phase == PHASE_REPLYING;
}

static void choose_events(struct connection *connection)
{
    bool waiting = is_waiting_reply(connection);
    bool idle = waiting && !connection->awake && connection->output.length == 0;
    sd_event_source_set_io_events(connection->io, (idle ? 0 : EPOLLOUT) |
                                                      (waiting && !connection->input_ended ? EPOLLIN : 0));
}

static void set_reply_timeout(struct connection *connection)
{
    if (is_waiting_reply(connection))
        sd_event_source_set_time(connection->timer, UINT64_MAX);
    else
        sd_event_source_set_time_relative(connection->timer, STALLED_REPLY_SECONDS * SECOND / MICROSECOND);
}

void connection_wake(struct connection *connection)
{
    bool changed = !connection->awake || connection->phase == PHASE_CLOSING;
    connection->awake = true;
    if (changed && connection->io) {
        choose_events(connection);
        set_reply_timeout(connection);
    }
}

void connection_warn(struct connection *connection, const char *text)
{
    json_open_object(&connection->output, NULL);
    json_put_string(&connection->output, "type", "warning");
    json_put_string(&connection->output, "text", text);
    json_close_line(&connection->output);
    connection_wake(connection);
}

static void fail_unreadable(struct connection *connection, const struct error *error)
{
    connection->owner->on_unreadable(connection->request.caller.uid, error, connection->owner->userdata);
    connection_fail(connection, error);
}

static void read_and_serve(struct connection *connection)
{
    struct connections *owner = connection->owner;
    struct error error;

    int r = WITH_CLOSE_ALARM(connection, request_receive(&connection->request, connection->fd, &error));
    /* It might come byte by byte, or with many others on connections that were opened beforehand. */
    if (r >= 0 && connection->io)
        r = quota_check_admitted(&owner->quota, connection->request.caller.uid, &error) ?: r;
    if (r == 0)
        return;
    connection->phase = PHASE_REPLYING;
    connection->may_retry = r == -EBUSY;
    if (r == -ENODATA) /* someone only looked whether a collector listens */
        connection->broken = true;
    else if (r < 0 || request_parse(&connection->request, &error) < 0)
        fail_unreadable(connection, &error);
    else if (owner->on_request(connection, &connection->request, owner->userdata, &error) < 0)
        connection_fail(connection, &error);
    release_request(connection);
}

static void receive(struct connection *connection)
{
    if (is_root(connection)) {
        read_and_serve(connection);
        return;
    }
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    read_and_serve(connection);
    quota_charge_time(&connection->owner->quota, connection->request.caller.uid,
                      clock_read(CLOCK_THREAD_CPUTIME_ID) - before);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata);
static int on_timeout(sd_event_source *source, uint64_t now, void *userdata);

static int create_sources(struct connection *connection)
{
    sd_event *loop = connection->owner->loop;
    int r = sd_event_add_io(loop, &connection->io, connection->fd, EPOLLIN, on_io, connection);
    if (r >= 0)
        r = sd_event_add_time_relative(loop, &connection->timer, CLOCK_MONOTONIC,
                                       REQUEST_SECONDS * SECOND / MICROSECOND, 0, on_timeout, connection);
    if (r < 0)
        return r;
    sd_event_source_set_description(connection->io, "connection");
    sd_event_source_set_description(connection->timer, "connection-timeout");
    return sd_event_source_set_priority(connection->io,
                                        is_root(connection) ? PRIORITY_REQUEST : PRIORITY_USERS_REQUEST);
}

/* Frees the connection if it is finished, and else waits for what it needs next. */
static void wait_or_free(struct connection *connection)
{
    bool finished =
        connection->broken || (connection->phase == PHASE_CLOSING && connection->output.length == 0);
    if (finished || (!connection->io && create_sources(connection) < 0)) {
        connection_free(connection);
        return;
    }
    if (connection->phase == PHASE_RECEIVING)
        return;

    sd_event_source_set_priority(connection->io, PRIORITY_BACKGROUND);
    choose_events(connection);
    set_reply_timeout(connection);
}

static void read_stop(struct connection *connection)
{
    char byte;
    ssize_t size = WITH_CLOSE_ALARM(connection, recv(connection->fd, &byte, 1, MSG_DONTWAIT));
    connection->input_ended = size >= 0;
    if (size > 0)
        connection->stream.stop(connection->stream.state);
}

static int on_io(UNUSED sd_event_source *source, UNUSED int fd, uint32_t events, void *userdata)
{
    struct connection *connection = userdata;

    if (connection->phase == PHASE_RECEIVING) {
        receive(connection);
    } else {
        connection->broken |= (events & (EPOLLHUP | EPOLLERR)) != 0;
        if (is_waiting_reply(connection) && (events & EPOLLIN))
            read_stop(connection);
        flush(connection);
        if (connection->phase == PHASE_REPLYING && connection->output.length == 0)
            connection->stream.produce(connection, connection->stream.state);
        connection->awake = connection->output.length > 0;
    }
    wait_or_free(connection);
    return 0;
}

static int on_timeout(UNUSED sd_event_source *source, UNUSED uint64_t now, void *userdata)
{
    struct connection *connection = userdata;
    struct error error;

    if (connection->phase == PHASE_RECEIVING) {
        error_format(&error, "the request did not come within %d s: end it with a newline", REQUEST_SECONDS);
        fail_unreadable(connection, &error);
    }
    connection_free(connection);
    return 0;
}

void connection_open(struct connections *connections, int fd, struct caller caller,
                     const struct error *refusal)
{
    struct connection *connection = NEW(struct connection);
    connection->owner = connections;
    connection->fd = fd;
    connection->request.caller = caller;
    TAILQ_INSERT_TAIL(&connections->list, connection, link);
    connections->count++;
    connection->request.limits = connections->limits;
    user_usage_add(&connections->quota.connections, caller.uid, 1);

    connection->may_retry = refusal;
    if (refusal)
        fail_unreadable(connection, refusal);
    else
        receive(connection);
    wait_or_free(connection);
}

void connections_close_all(struct connections *connections)
{
    FOREACH_SAFE(connection, &connections->list, link)
        connection_free(connection);
    quota_release(&connections->quota);
}

static bool drop_idle(struct connections *connections, bool of_root)
{
    struct connection *connection;
    TAILQ_FOREACH(connection, &connections->list, link) {
        if (connection->phase == PHASE_RECEIVING && is_root(connection) == of_root) {
            struct error error;
            error_format(&error,
                         "the request was slow to come, and its place was needed for another: try again");
            connection->may_retry = true;
            fail_unreadable(connection, &error);
            connection_free(connection);
            return true;
        }
    }
    return false;
}

bool connections_drop_idle(struct connections *connections)
{
    return drop_idle(connections, false) || drop_idle(connections, true);
}
