#include "serve/exchange.h"

#include "lib/base/clock.h"
#include "lib/protocol/client.h"
#include "lib/terminal/output.h"
#include "lib/text/json_output.h"

#include <poll.h>

unsigned exchange_fail(struct exchange *exchange, unsigned status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = output_printable(format, arguments);
    va_end(arguments);

    buffer_truncate(&exchange->body, 0);
    buffer_add_format(&exchange->body, "%s\n", text);
    return status;
}

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *exchange_parameter(const struct exchange *exchange, const char *name)
{
    const char *value = NULL;
    size_t length = 0;
    if (MHD_lookup_connection_value_n(exchange->connection, MHD_GET_ARGUMENT_KIND, name, strlen(name), &value,
                                      &length) != MHD_YES)
        return NULL;
    return value && strlen(value) == length ? value : "";
}

/* When the server stops, it shuts the HTTP socket down, which ends this wait too. */
static int wait_for_collector(const struct exchange *exchange, const struct client *client, uint64_t deadline,
                              struct error *error)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    struct pollfd fds[] = { { .fd = client_fd(client), .events = POLLIN },
                            { .fd = info ? info->connect_fd : -1, .events = POLLRDHUP } };
    struct timespec left = clock_timespec(clock_until(deadline));

    int count = ppoll(fds, ARRAY_SIZE(fds), &left, NULL);
    if (count < 0 && errno != EINTR)
        return FAIL(error, -errno, "cannot wait for the collector: %m");
    if (count == 0)
        return FAIL(error, -ETIMEDOUT,
                    "the collector at %s did not answer in time: it is stopped or overloaded",
                    exchange->site->socket);
    return fds[1].revents ? FAIL(error, -ECANCELED, "the connection was closed before the answer was ready")
                          : 0;
}

int exchange_ask(const struct exchange *exchange, struct buffer *request, uint64_t duration,
                 item_reader *take, void *context, struct error *error)
{
    uint64_t deadline = clock_monotonic() + exchange->site->timeout;
    AUTO(client) *client = NULL;

    json_close_line(request);
    int r = client_ask(exchange->site->socket, request, NULL, 0, deadline, &client, error);
    while (r >= 0) {
        AUTO_JSON json_object *item = NULL;
        r = client_next(client, 0, &item, error);
        if (r == 0)
            return 0;
        if (r > 0)
            r = take(item, context, error);
        else if (r == -ETIMEDOUT)
            r = wait_for_collector(exchange, client, deadline + duration, error);
    }
    return r;
}
