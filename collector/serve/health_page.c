#include "lib/base/clock.h"
#include "lib/protocol/protocol.h"
#include "serve/pages.h"

/* Anyone may ask, and must not use up the requests that the collector allows this user. */
#define HEALTHY_FOR (200 * MILLISECOND)

static int ignore(UNUSED json_object *item, UNUSED void *context, UNUSED struct error *error)
{
    return 0;
}

/* It needs no token, so it does not say what is wrong. */
unsigned page_health(struct exchange *exchange)
{
    if (clock_monotonic() >= exchange->site->healthy_until) {
        AUTO_BUFFER struct buffer request = { 0 };
        struct error error;
        protocol_open_request(&request, "status");
        if (exchange_ask(exchange, &request, 0, ignore, NULL, &error) < 0)
            return exchange_fail(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the collector does not answer");
        exchange->site->healthy_until = clock_monotonic() + HEALTHY_FOR;
    }
    buffer_add_text(&exchange->body, "ok\n");
    return MHD_HTTP_OK;
}
