#include "cli/top/feed.h"

#include "lib/base/clock.h"
#include "lib/protocol/protocol.h"
#include "lib/text/json_output.h"

#define CONNECT_PATIENCE (100 * MILLISECOND)

void top_feed_release(struct top_feed *feed)
{
    call_end(&feed->call);
    top_listing_release(&feed->current);
    top_listing_release(&feed->arriving);
}

static int ask(struct top_feed *feed, uint64_t until, struct error *error)
{
    AUTO_BUFFER struct buffer request = { 0 };
    protocol_open_request(&request, "list");
    /* A job may start and end between two rounds. */
    json_put_boolean(&request, "all", true);
    feed->due = clock_monotonic() + feed->interval;
    return call_begin(&feed->call, feed->invocation, &request,
                      until == NO_DEADLINE ? feed->invocation->timeout : CONNECT_PATIENCE, 0, error);
}

static int read_runs(struct top_feed *feed, uint64_t until, struct error *error)
{
    for (;;) {
        AUTO_JSON json_object *item = NULL;
        int r = call_next(&feed->call, until, &item, error);
        if (r <= 0)
            return r;
        top_listing_take(&feed->arriving, item);
    }
}

int top_feed_step(struct top_feed *feed, uint64_t until, struct error *error)
{
    if (!feed->call.client && clock_monotonic() < feed->due)
        return 0;

    int r = feed->call.client ? 0 : ask(feed, until, error);
    if (r >= 0)
        r = read_runs(feed, until, error);
    if (r == -EAGAIN)
        return 0;
    if (r < 0) {
        top_feed_release(feed);
        return r;
    }

    /* A late answer must not leave the next round next to no time. */
    feed->due = MAX(feed->due, clock_monotonic() + feed->interval / 2);
    top_listing_advance(&feed->current, &feed->arriving);
    feed->rounds_left -= feed->current.seconds > 0;
    return 1;
}
