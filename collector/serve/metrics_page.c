#include "lib/base/text.h"
#include "lib/protocol/protocol.h"
#include "serve/pages.h"

#define METRICS_MAX (256 * MIB)

static int take_text(json_object *item, void *context, struct error *error)
{
    struct buffer *body = context;
    if (text_equal(json_string(item, "type") ?: "", "metrics"))
        buffer_add_text(body, json_string(item, "text") ?: "");
    if (body->length > METRICS_MAX)
        return FAIL(error, -EFBIG, "the metrics take more than %zu MiB: shorten the collector's linger",
                    METRICS_MAX / MIB);
    return 0;
}

/* All is gathered first, so that a scrape is whole or fails. */
unsigned page_metrics(struct exchange *exchange)
{
    AUTO_BUFFER struct buffer request = { 0 };
    struct error error;

    protocol_open_request(&request, "metrics");
    if (exchange_ask(exchange, &request, 0, take_text, &exchange->body, &error) < 0)
        return exchange_fail(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", error.text);
    return MHD_HTTP_OK;
}
