#include "lib/protocol/client.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/protocol/packet.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>

#define READ_SIZE (16 * KIB)

struct client {
    int fd;
    char *socket_path;
    struct buffer input;
    size_t line_start; /* of the line given last */
    size_t next_start;
};

void client_free(struct client *client)
{
    close_fd(&client->fd);
    buffer_release(&client->input);
    free(client->socket_path);
    free(client);
}

static int explain(const struct client *client, int code, struct error *error)
{
    const char *path = client->socket_path;

    switch (-code) {
    case ENOENT:
    case ECONNREFUSED:
        return FAIL(error, code,
                    "no collector listens at %s: start ociperfd, or name its socket with --socket", path);
    case EACCES:
    case EPERM:
        return FAIL(
            error, code,
            "this user may not connect to the collector at %s: see the mode of the socket and its folders",
            path);
    case EAGAIN:
    case ETIMEDOUT:
        return FAIL(error, -ETIMEDOUT,
                    "the collector at %s did not answer in time: it is stopped or overloaded", path);
    case EPIPE:
    case ECONNRESET:
        return FAIL(error, code,
                    "the collector at %s closed the connection before it had answered: see its log", path);
    default:
        return FAIL(error, code, "cannot talk to the collector at %s: %m", path);
    }
}

/* A full backlog makes connect wait, and only the send timeout bounds that: there is nothing to poll for. */
static int connect_by(int fd, const struct sockaddr_un *address, uint64_t deadline)
{
    for (;;) {
        if (deadline != NO_DEADLINE) {
            struct timeval timeout = clock_timeval(clock_until(deadline) + MICROSECOND);
            if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0)
                return -errno;
        }
        if (connect(fd, (const struct sockaddr *)address, sizeof *address) == 0)
            return 0;
        if (errno != EINTR)
            return -errno;
    }
}

static bool have_one_owner(const char *path, const char *other_path)
{
    struct stat one;
    struct stat other;
    return stat(path, &one) == 0 && lstat(other_path, &other) == 0 && one.st_uid == other.st_uid;
}

/* A rootless hook tries root's socket too, since it sees itself as root, and is turned away. */
static int connect_soonest(int fd, const struct sockaddr_un *address, uint64_t deadline)
{
    struct sockaddr_un roots = *address;
    size_t length = strlen(roots.sun_path);
    if (geteuid() == 0 && length + sizeof PROTOCOL_ROOT_SOCKET_SUFFIX <= sizeof roots.sun_path) {
        memcpy(roots.sun_path + length, PROTOCOL_ROOT_SOCKET_SUFFIX, sizeof PROTOCOL_ROOT_SOCKET_SUFFIX);
        int r =
            have_one_owner(address->sun_path, roots.sun_path) ? connect_by(fd, &roots, deadline) : -ENOENT;
        if (r == 0 || r == -EAGAIN)
            return r;
    }
    return connect_by(fd, address, deadline);
}

static int send_request(int fd, const struct buffer *request, const int *fds, size_t fd_count,
                        uint64_t deadline)
{
    for (size_t sent = 0; sent < request->length;) {
        ssize_t size = packet_send(fd, request->data + sent, request->length - sent, fds, sent ? 0 : fd_count,
                                   MSG_DONTWAIT);
        if (size >= 0) {
            sent += (size_t)size;
            continue;
        }
        /* The collector hung up on us, and its reason is there to be read. */
        if (size == -EPIPE || size == -ECONNRESET)
            return 0;
        int r = size == -EAGAIN || size == -EINTR ? file_wait(fd, POLLOUT, deadline) : (int)size;
        if (r < 0)
            return r;
    }
    return 0;
}

int client_ask(const char *socket_path, const struct buffer *request, const int *fds, size_t fd_count,
               uint64_t deadline, struct client **ret, struct error *error)
{
    struct sockaddr_un address;
    int r = protocol_address(socket_path, &address, error);
    if (r < 0)
        return r;
    if (request->length > PROTOCOL_REQUEST_MAX || fd_count > PROTOCOL_DESCRIPTORS_MAX)
        return FAIL(error, -EMSGSIZE, "the request is larger than the limit of %zu bytes and %d descriptors",
                    PROTOCOL_REQUEST_MAX, PROTOCOL_DESCRIPTORS_MAX);

    AUTO(client) *client = NEW(struct client);
    client->socket_path = must_strdup(socket_path);
    client->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    r = client->fd < 0 ? -errno : connect_soonest(client->fd, &address, deadline);
    if (r == 0)
        r = send_request(client->fd, request, fds, fd_count, deadline);
    if (r < 0)
        return explain(client, r, error);

    *ret = MOVE(client);
    return 0;
}

static int receive_more(struct client *client, uint64_t deadline)
{
    buffer_drop(&client->input, client->next_start);
    client->line_start = client->next_start = 0;
    if (client->input.length > PROTOCOL_REPLY_LINE_MAX)
        return -EMSGSIZE;

    int r = file_wait(client->fd, POLLIN, deadline);
    if (r < 0)
        return r;
    ssize_t size = recv(client->fd, buffer_reserve(&client->input, READ_SIZE), READ_SIZE, MSG_DONTWAIT);
    if (size < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -errno;
    buffer_commit(&client->input, (size_t)size);
    return size == 0 ? -ECONNRESET : 0;
}

static int receive_line(struct client *client, uint64_t deadline)
{
    for (;;) {
        size_t unread = client->input.length - client->next_start;
        char *newline = unread > 0 ? memchr(client->input.data + client->next_start, '\n', unread) : NULL;
        if (newline) {
            *newline = '\0';
            client->line_start = client->next_start;
            client->next_start = (size_t)(newline - client->input.data) + 1;
            return 0;
        }
        int r = receive_more(client, deadline);
        if (r < 0)
            return r;
    }
}

int client_next_line(struct client *client, uint64_t deadline, struct error *error)
{
    int r = receive_line(client, deadline);
    return r < 0 ? explain(client, r, error) : 0;
}

int client_parse_line(const struct client *client, json_object **ret, struct error *error)
{
    AUTO_JSON json_object *line = NULL;
    int r = json_parse(client_line(client), strlen(client_line(client)), json_type_object, &line, error);
    if (r < 0) {
        error_prefix(error, "the answer from %s is not a collector's", client->socket_path);
        return r;
    }

    const char *type = json_string(line, "type") ?: "";
    if (text_equal(type, "error"))
        return FAIL(error, -EREMOTEIO, "%s", json_string(line, "error") ?: "the collector gave no reason");
    r = text_equal(type, "done") ? 0 : 1;
    *ret = MOVE(line);
    return r;
}

int client_next(struct client *client, uint64_t deadline, json_object **ret, struct error *error)
{
    int r = client_next_line(client, deadline, error);
    return r < 0 ? r : client_parse_line(client, ret, error);
}

const char *client_line(const struct client *client)
{
    return buffer_text(&client->input) + client->line_start;
}

int client_fd(const struct client *client)
{
    return client->fd;
}
