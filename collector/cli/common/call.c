#include "cli/common/call.h"

#include "lib/base/clock.h"
#include "lib/protocol/client.h"
#include "lib/text/json_output.h"

int call_begin(struct call *call, const struct invocation *invocation, struct buffer *request,
               uint64_t patience, uint64_t duration, struct error *error)
{
    uint64_t now = clock_monotonic();

    call_end(call);
    call->deadline = now + duration + invocation->timeout;
    json_close_line(request);
    return client_ask(invocation->socket, request, NULL, 0, now + patience, &call->client, error);
}

int call_next(struct call *call, uint64_t until, json_object **ret, struct error *error)
{
    int r = client_next(call->client, MIN(until, call->deadline), ret, error);
    if (r == -ETIMEDOUT && until < call->deadline && clock_monotonic() < call->deadline)
        return -EAGAIN;
    if (r <= 0)
        call_end(call);
    return r;
}

int call_fd(const struct call *call)
{
    return call->client ? client_fd(call->client) : -1;
}

void call_end(struct call *call)
{
    if (call->client)
        client_free(MOVE(call->client));
}

int call_collect(const struct invocation *invocation, struct buffer *request, const char *kind,
                 json_object *found, void (*on_done)(json_object *done), struct error *error)
{
    struct call call = { 0 };
    int r = call_begin(&call, invocation, request, invocation->timeout, 0, error);
    while (r >= 0 && call.client) {
        AUTO_JSON json_object *item = NULL;
        r = call_next(&call, NO_DEADLINE, &item, error);
        if (r == 0 && on_done)
            on_done(item);
        if (json_member(item, kind, json_type_object))
            json_object_array_add(found, json_object_get(json_member(item, kind, json_type_object)));
    }
    return r;
}
