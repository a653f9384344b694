#include "serve/times.h"

#include "lib/base/clock.h"
#include "lib/text/json_output.h"
#include "lib/text/parse_time.h"

static unsigned read_one(struct exchange *exchange, const char *name, uint64_t now, uint64_t *ret)
{
    const char *text = exchange_parameter(exchange, name);
    struct error error;
    if (!text || !*text)
        return MHD_HTTP_OK;
    if (parse_time(text, now, ret, &error) < 0)
        return exchange_fail(exchange, MHD_HTTP_BAD_REQUEST, "%s: %s", name, error.text);
    *ret = MAX(*ret, SECOND);
    return MHD_HTTP_OK;
}

unsigned times_read(struct exchange *exchange, uint64_t now, struct times *ret)
{
    *ret = (struct times){ 0 };
    if (read_one(exchange, "since", now, &ret->since) != MHD_HTTP_OK ||
        read_one(exchange, "until", now, &ret->until) != MHD_HTTP_OK)
        return MHD_HTTP_BAD_REQUEST;
    ret->until = MIN(ret->until, now);
    if (ret->since + MILLISECOND > (ret->until ?: now))
        return exchange_fail(exchange, MHD_HTTP_BAD_REQUEST,
                             "since: it must be in the past, and before until");
    return MHD_HTTP_OK;
}

void times_put(struct buffer *request, struct times times)
{
    if (times.since > 0)
        json_put_fixed(request, "from", times.since / MICROSECOND, 6);
    if (times.until > 0)
        json_put_fixed(request, "until", times.until / MICROSECOND, 6);
}
