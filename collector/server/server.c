#include "server/server.h"

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/loop/async_close.h"
#include "lib/loop/priorities.h"
#include "server/listener.h"
#include "server/peer.h"

#include <fcntl.h>
#include <sys/socket.h>

#define ACCEPT_RETRY (50 * MILLISECOND)

/* After a slice of users' connections, so that a flood leaves the counters and the textfile their turn. */
#define FLOOD_PAUSE (500 * MICROSECOND)

/* A flood keeps the common socket's backlog full, and each other user's hook waits behind all of it. */
#define COMMON_BACKLOG 128

/* Users must not crowd other lines out of the log. */
#define USERS_LOG_PAUSE SECOND

struct endpoint {
    struct server *server;
    int fd;
    char *path;
    mode_t mode;
    bool owns_file;
    sd_event_source *accepting;
    sd_event_source *retry;
    uint64_t users_time; /* since the last pause */
};

struct server {
    struct server_options options;
    struct request_type *types; /* the last has no name */
    struct endpoint common;
    struct endpoint for_root;
    struct error root_fault; /* while that has no descriptor */
    struct connections connections;
    uint64_t rejected;
    uint64_t users_silent_until;
};

static void endpoint_close(struct endpoint *endpoint)
{
    endpoint->accepting = sd_event_source_disable_unref(endpoint->accepting);
    endpoint->retry = sd_event_source_disable_unref(endpoint->retry);
    if (endpoint->owns_file)
        unlink(endpoint->path);
    close_alarm_start();
    close_fd(&endpoint->fd);
    close_alarm_stop();
}

void server_free(struct server *server)
{
    connections_close_all(&server->connections);
    endpoint_close(&server->for_root);
    endpoint_close(&server->common);
    free(server->for_root.path);
    free(server->common.path);
    free(server->types);
    free(server);
}

DEFINE_AUTO(server, server_free)

void server_route(struct server *server, const struct request_type *types, size_t count)
{
    server->types = memcpy(NEW_ARRAY(struct request_type, count + 1), types, count * sizeof *types);
}

uint64_t server_rejected_requests(const struct server *server)
{
    return server->rejected;
}

static void note_rejection(uid_t uid, const struct error *error, void *userdata)
{
    struct server *server = userdata;
    server->rejected++;
    if (uid != 0 && clock_monotonic() < server->users_silent_until)
        return;
    if (uid != 0)
        server->users_silent_until = clock_monotonic() + USERS_LOG_PAUSE;
    log_warning_about((struct log_subject){ .uid = uid }, "rejected a request from uid %u: %s", uid,
                      error->text);
}

static int dispatch(struct connection *connection, struct request *request, void *userdata,
                    struct error *error)
{
    struct server *server = userdata;
    const struct request_type *type = server->types;
    while (type->name && !text_equal(type->name, request->name))
        type++;

    if (type->reach == REACH_OWN && request->caller.uid != 0)
        request->caller.sees_all = false;

    int r = type->name
                ? type->handle(connection, request, type->userdata, error)
                : FAIL(error, -EBADMSG,
                       "this collector, version " OCIPERF_VERSION ", does not know the request '%.64s'",
                       request->name);
    if (r == -EBADMSG)
        note_rejection(request->caller.uid, error, server);
    return r;
}

static int admit(struct server *server, uid_t uid, struct error *error)
{
    struct connections *connections = &server->connections;
    int r = quota_admit(&connections->quota, uid, error);
    if (r == 0 && connections->count >= server->options.connections_max &&
        (uid != 0 || !connections_drop_idle(connections)))
        return FAIL(error, -EBUSY, "the collector serves its limit of %zu connections: try again",
                    server->options.connections_max);
    return r;
}

static int on_retry(UNUSED sd_event_source *source, UNUSED uint64_t now, void *userdata)
{
    struct endpoint *endpoint = userdata;
    return sd_event_source_set_enabled(endpoint->accepting, SD_EVENT_ON);
}

static void pause_accepting(struct endpoint *endpoint, uint64_t duration)
{
    endpoint->users_time = 0;
    sd_event_source_set_enabled(endpoint->accepting, SD_EVENT_OFF);
    sd_event_source_set_time(endpoint->retry, (clock_monotonic() + duration) / MICROSECOND);
    sd_event_source_set_enabled(endpoint->retry, SD_EVENT_ONESHOT);
}

static int on_accept(UNUSED sd_event_source *source, int listening_fd, UNUSED uint32_t events, void *userdata)
{
    struct endpoint *endpoint = userdata;
    struct server *server = endpoint->server;
    uint64_t began = clock_monotonic();
    AUTO_CLOSE int fd = accept4(listening_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        /* The socket stays ready, so trying again at once would spin. */
        log_error("cannot accept a connection: %m");
        pause_accepting(endpoint, ACCEPT_RETRY);
    }

    struct caller caller;
    if (fd < 0 || peer_identify(fd, server->options.reader_group, &caller) < 0)
        return 0;
    struct error refusal;
    bool refused = admit(server, caller.uid, &refusal) < 0;
    connection_open(&server->connections, MOVE_FD(fd), caller, refused ? &refusal : NULL);

    if (caller.uid != 0)
        endpoint->users_time += clock_monotonic() - began;
    if (endpoint->users_time >= LOOP_SLICE)
        pause_accepting(endpoint, FLOOD_PAUSE);
    return 0;
}

static int endpoint_open(struct endpoint *endpoint, struct error *error)
{
    if (endpoint->fd < 0) {
        endpoint->fd = listener_open(endpoint->path, endpoint->mode, error);
        if (endpoint->fd < 0)
            return endpoint->fd;
        endpoint->owns_file = true;
    }

    sd_event *loop = endpoint->server->connections.loop;
    int r = fcntl(endpoint->fd, F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
    if (r >= 0 && endpoint == &endpoint->server->common)
        r = listen(endpoint->fd, COMMON_BACKLOG) < 0 ? -errno : 0;
    if (r >= 0)
        r = sd_event_add_io(loop, &endpoint->accepting, endpoint->fd, EPOLLIN, on_accept, endpoint);
    if (r >= 0)
        r = sd_event_add_time(loop, &endpoint->retry, CLOCK_MONOTONIC, UINT64_MAX, 1, on_retry, endpoint);
    if (r < 0)
        return FAIL(error, r, "cannot wait for connections: %m");
    int64_t priority = endpoint == &endpoint->server->for_root ? PRIORITY_ACCEPT : PRIORITY_USERS_ACCEPT;
    sd_event_source_set_priority(endpoint->accepting, priority);
    sd_event_source_set_priority(endpoint->retry, priority);
    sd_event_source_set_description(endpoint->accepting, "accept");
    sd_event_source_set_description(endpoint->retry, "accept-retry");
    return 0;
}

static int endpoint_repair(struct endpoint *endpoint, struct error *error)
{
    if (endpoint->fd >= 0 && !listener_is_gone(endpoint->path))
        return 0;
    endpoint->owns_file = false;
    endpoint_close(endpoint);
    int r = endpoint_open(endpoint, error);
    if (r == 0)
        log_warning("the socket %s was gone, and it listens anew", endpoint->path);
    return r ?: 1;
}

int server_repair(struct server *server, struct error *error)
{
    int r = endpoint_repair(&server->common, error);
    if (r >= 0)
        endpoint_repair(&server->for_root, &server->root_fault);
    return r;
}

const char *server_root_fault(const struct server *server)
{
    return server->for_root.fd < 0 ? server->root_fault.text : NULL;
}

bool server_lost_activation(const struct server *server)
{
    return server->options.activated_fd >= 0 && server->common.owns_file;
}

void server_set_limits(struct server *server, const struct server_options *options)
{
    server->options.reader_group = options->reader_group;
    server->connections.limits = options->limits;
    server->connections.quota.connections_each = options->user_connections_max;
    server->connections.quota.requests_each = options->user_requests_max;
}

int server_start(sd_event *loop, const struct server_options *options, struct server **ret,
                 struct error *error)
{
    AUTO(server) *server = NEW(struct server);
    server->options = *options;

    /* Anyone may connect: what a request may do depends on who sends it. */
    server->common =
        (struct endpoint){ server, options->activated_fd, must_strdup(options->path), .mode = 0666 };
    server->for_root =
        (struct endpoint){ server, options->activated_root_fd,
                           must_format("%s" PROTOCOL_ROOT_SOCKET_SUFFIX, options->path), .mode = 0600 };

    /* A user's unfinished request may hold five descriptors, where two are set aside for a connection. */
    server->connections = (struct connections){
        .loop = loop,
        .quota = { .connections_all = options->connections_max / 4 },
        .on_request = dispatch,
        .on_unreadable = note_rejection,
        .userdata = server,
    };
    TAILQ_INIT(&server->connections.list);
    server_set_limits(server, options);

    int r = endpoint_open(&server->common, error);
    if (r < 0)
        return r;
    if (endpoint_open(&server->for_root, &server->root_fault) < 0)
        log_warning("a flood from a user can delay root's containers: %s", server->root_fault.text);

    *ret = MOVE(server);
    return 0;
}
