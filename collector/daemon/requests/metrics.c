#include "daemon/requests/metrics.h"

#include "daemon/intervals/writer.h"
#include "exporters/health_metrics.h"
#include "exporters/textfile.h"
#include "lib/base/memory.h"
#include "lib/loop/priorities.h"
#include "lib/text/json_output.h"

#define CHUNK (64 * KIB)

struct scrape {
    struct saved_snapshot *saved;
    struct health health;
    struct textfile_cursor cursor;
};

static void scrape_free(void *state)
{
    struct scrape *scrape = state;
    writer_give_back(scrape->saved);
    series_choice_release(&scrape->cursor.choice);
    free(scrape);
}

static void produce(struct connection *connection, void *state)
{
    struct scrape *scrape = state;
    uint64_t deadline = clock_monotonic() + LOOP_SLICE;
    AUTO_BUFFER struct buffer text = { 0 };
    bool more;

    do
        more = textfile_put_next(scrape->saved->snapshot, &scrape->cursor, &text);
    while (more && (text.length == 0 || (text.length < CHUNK && clock_monotonic() < deadline)));
    if (!more)
        health_metrics_put(&scrape->health, &text);

    struct buffer *out = connection_output(connection);
    json_open_object(out, NULL);
    json_put_string(out, "type", "metrics");
    json_put_bytes(out, "text", text.data, text.length);
    json_close_line(out);
    if (!more)
        connection_done(connection, NULL, NULL);
}

int request_metrics(struct connection *connection, struct request *request, void *writer, struct error *error)
{
    if (!request->caller.sees_all)
        return FAIL(error, -EPERM,
                    "the metrics cover all users' containers, so only root and the reader-group may ask for "
                    "them: set reader-group in the collector's configuration, and put uid %u in that group",
                    request->caller.uid);

    /* Not the numbers of this moment: a crash could take those back, and a counter would fall. */
    struct scrape *scrape = NEW(struct scrape);
    scrape->saved = writer_lend_saved(writer, &scrape->health);
    connection_stream(connection, (struct reply_stream){ produce, scrape_free, scrape, NULL });
    return 0;
}
