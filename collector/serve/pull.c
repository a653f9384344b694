#include "serve/pull.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/client/profile_format.h"
#include "lib/client/profile_gather.h"
#include "lib/protocol/protocol.h"
#include "lib/text/json_output.h"
#include "serve/pullers.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#define PULLER_NAME_MAX 128

struct pull {
    struct profile_gather *gather;
    uint64_t frequency;
};

static int socket_of(struct MHD_Connection *connection)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    return info ? info->connect_fd : -1;
}

/* Without a name it is the address and the program, whose version may change. */
static char *key_of(const struct exchange *exchange, const char *name)
{
    if (name)
        return must_format("name %s", name);

    const char *agent = exchange_header(exchange, MHD_HTTP_HEADER_USER_AGENT) ?: "";
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    char host[NI_MAXHOST] = "";
    if (info)
        getnameinfo(info->client_addr,
                    info->client_addr->sa_family == AF_INET ? sizeof(struct sockaddr_in)
                                                            : sizeof(struct sockaddr_in6),
                    host, sizeof host, NULL, 0, NI_NUMERICHOST);
    return must_format("from %s %.*s", host, (int)MIN(strcspn(agent, "/"), PULLER_NAME_MAX), agent);
}

static int take_item(json_object *item, void *context, UNUSED struct error *error)
{
    struct pull *pull = context;
    if (text_equal(json_string(item, "type") ?: "", "range"))
        json_unsigned(item, "frequency", &pull->frequency);
    profile_gather_take(pull->gather, item);
    return 0;
}

static unsigned fetch(struct exchange *exchange, struct position last, uint64_t seconds)
{
    AUTO_BUFFER struct buffer request = { 0 };
    AUTO(profile_gather) *gather = profile_gather_new();
    AUTO(profile_report) *report = NULL;
    struct pull pull = { .gather = gather };
    struct error error;

    /* What is older than this server, the one before it may have given out. */
    uint64_t reach = MIN(seconds * SECOND, clock_monotonic() - exchange->site->started);
    protocol_open_request(&request, "profile");
    json_put_boolean(&request, "all", true);
    if (last.until > 0)
        json_put_unsigned(&request, "cursor", last.cursor);
    if (last.until < clock_wall()) /* unless the clock was set back */
        json_put_fixed(&request, "from", (last.until ?: clock_wall() - reach) / MICROSECOND, 6);

    profile_gather_keep_containers(gather);
    if (exchange_ask(exchange, &request, seconds * SECOND, take_item, &pull, &error) < 0 ||
        profile_gather_finish(gather, &report, &error) < 0)
        return exchange_fail(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", error.text);
    if (pull.frequency == 0)
        return exchange_fail(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                             "not every container is profiled: set continuous-frequency = 19 in the "
                             "collector, or add container=NAME");

    /* Servers divide by the duration, so it has to include the time in which all were idle. */
    if (last.until > 0 && last.until < report->until) {
        report->from = last.until;
        report->sampled_time = report->until - report->from;
    }
    profile_render(report, PROFILE_PPROF, (struct table_options){ 0 }, &exchange->body);

    struct pollfd client = { .fd = socket_of(exchange->connection), .events = POLLRDHUP };
    if (poll(&client, 1, 0) == 0)
        puller_propose(exchange->puller, (struct position){ report->cursor, report->until });
    return MHD_HTTP_OK;
}

unsigned pull_answer(struct exchange *exchange, uint64_t seconds)
{
    const char *name = exchange_parameter(exchange, "puller");
    if (name && (!*name || strlen(name) > PULLER_NAME_MAX))
        return exchange_fail(exchange, MHD_HTTP_BAD_REQUEST, "puller: give a name of 1 to %d bytes",
                             PULLER_NAME_MAX);

    AUTO_FREE char *key = key_of(exchange, name);
    struct position last;
    exchange->puller = puller_begin(key, &last);
    if (!exchange->puller)
        return exchange_fail(exchange, MHD_HTTP_TOO_MANY_REQUESTS,
                             "this puller's last pull is not over: try again, or give each its own "
                             "puller=NAME");
    return fetch(exchange, last, seconds);
}

/* A client that closes with some of it unread resets the connection. One that is gone acknowledges nothing.
 */
static bool has_arrived(int fd)
{
    struct pollfd client = { .fd = fd, .events = POLLRDHUP };
    struct tcp_info info;
    socklen_t size = sizeof info;

    shutdown(fd, SHUT_WR);
    return poll(&client, 1, CLIENT_IDLE_SECONDS * 1000) >= 0 && !(client.revents & POLLERR) &&
           getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 && info.tcpi_state != TCP_FIN_WAIT1;
}

void pull_finish(struct puller *puller, struct MHD_Connection *connection, bool is_written)
{
    puller_end(puller, is_written && has_arrived(socket_of(connection)));
}
