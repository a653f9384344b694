#include "daemon/requests/list.h"

#include "lib/base/memory.h"
#include "lib/loop/priorities.h"
#include "lib/model/run_json.h"
#include "lib/text/json_output.h"

#define LISTING_CHUNK (64 * KIB)

void reply_with_run(struct connection *connection, const struct run *run, struct caller viewer)
{
    struct buffer *out = connection_output(connection);
    json_open_object(out, NULL);
    json_put_string(out, "type", "run");
    run_put_json(run, viewer, out, "run");
    json_close_line(out);
}

struct listing {
    const struct list_parts *parts;
    struct caller caller;
    bool all;
    uint64_t *serials; /* runs come and go while the reply is under way */
    size_t count;
    size_t next;
};

static void listing_free(void *state)
{
    struct listing *listing = state;
    free(listing->serials);
    free(listing);
}

static void produce_listing(struct connection *connection, void *state)
{
    struct listing *listing = state;
    uint64_t deadline = clock_monotonic() + LOOP_SLICE;

    while (listing->next < listing->count) {
        if (connection_output(connection)->length >= LISTING_CHUNK || clock_monotonic() >= deadline)
            return;
        struct run *run = registry_find_serial(listing->parts->registry, listing->serials[listing->next++]);
        if (!run)
            continue;
        watches_refresh(listing->parts->watches, run);
        if (listing->all || run->state == RUN_RUNNING)
            reply_with_run(connection, run, listing->caller);
    }
    connection_done(connection, NULL, NULL);
}

int request_list(struct connection *connection, struct request *request, void *userdata,
                 UNUSED struct error *error)
{
    struct listing *listing = NEW(struct listing);
    listing->parts = userdata;
    listing->caller = request->caller;
    listing->all = json_boolean(request->body, "all");

    registry_expire(listing->parts->registry);
    for (const struct run *run = NULL; (run = registry_next(listing->parts->registry, run));)
        if (caller_sees(request->caller, run->container->uid))
            *ARRAY_APPEND(listing->serials, listing->count) = run->serial;
    connection_stream(connection, (struct reply_stream){ produce_listing, listing_free, listing, NULL });
    return 0;
}
