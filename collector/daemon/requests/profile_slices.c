#include "daemon/requests/profile_slices.h"

#include "daemon/recordings/slice_merger.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/text/json_output.h"
#include "storage/slices/slice_weights.h"

struct slice_reply {
    struct slice_work work;
    struct slice_store *store;
    struct slice_merger *merger;
    struct connection *connection; /* NULL once the client has gone */
    struct recording_waiter **waiters;
    size_t waiter_count, awaited;
    bool is_recorded; /* some container of the query is now */
    bool is_at_store;

    /* The thread's, while it is at the store. */
    struct slice_query query;
    struct slice_findings findings;
    bool has_searched;
    size_t read, unreadable;
    struct profile_part **page;
    size_t page_count, taken;
    struct buffer weights;
    size_t unweighed;
};

static void destroy(struct slice_reply *reply)
{
    while (reply->taken < reply->page_count)
        profile_part_unref(reply->page[reply->taken++]);
    container_unref(reply->query.container);
    free(reply->query.image);
    free(reply->findings.slices);
    free(reply->page);
    buffer_release(&reply->weights);
    free(reply);
}

void slice_reply_free(struct slice_reply *reply)
{
    for (size_t i = 0; i < reply->waiter_count; i++) {
        recording_stop_waiting(reply->waiters[i]);
        free(reply->waiters[i]);
    }
    free(reply->waiters);
    slice_merger_unhold(reply->merger);
    reply->connection = NULL;
    if (!reply->is_at_store)
        destroy(reply);
}

static void read_page(struct slice_work *work, struct database *file)
{
    struct slice_reply *reply = (struct slice_reply *)work;
    if (reply->has_searched && work->is_new_file) {
        file->failure = FAIL(&file->error, -EIO, "it was damaged, and has just been replaced");
        return;
    }
    if (!reply->has_searched)
        slice_search(file, &reply->query, &reply->findings);
    reply->has_searched = true;
    if (reply->query.steps > 0) {
        reply->unweighed = slice_weights_put(file, &reply->query, &reply->findings, &reply->weights);
        reply->read = reply->findings.count;
        return;
    }

    AUTO_STATEMENT *reading = slice_file_prepare_reading(file);
    free(MOVE(reply->page));
    reply->page_count = reply->taken = 0;
    for (uint64_t bytes = 0; reply->read < reply->findings.count && bytes < PROFILE_PAGE_BYTES;
         reply->read++) {
        struct profile_part *part =
            slice_file_read_part(file, reading, reply->findings.slices[reply->read].part);
        if (part) {
            *ARRAY_APPEND(reply->page, reply->page_count) = part;
            bytes += slice_part_bytes(part);
        }
        reply->unreadable += !part;
    }
}

static void on_page(struct slice_work *work)
{
    struct slice_reply *reply = (struct slice_reply *)work;
    reply->is_at_store = false;
    if (reply->connection)
        connection_wake(reply->connection);
    else
        destroy(reply);
}

static void on_cut(UNUSED struct profile_part *part, void *userdata)
{
    struct slice_reply *reply = userdata;
    if (--reply->awaited == 0)
        connection_wake(reply->connection);
}

static bool is_in_query(const struct recording *recording, const struct slice_query *query)
{
    const struct container *container = recording_container(recording), *wanted = query->container;
    if (!(query->kinds & 1U << recording_slice_kind(recording)) ||
        !caller_sees(query->caller, container->uid))
        return false;
    if (wanted)
        return container->uid == wanted->uid && text_equal(container->id, wanted->id);
    return !query->image || naming_is_image(container->image, container->image_id, query->image);
}

struct slice_reply *slice_reply_new(struct recordings *recordings, struct slice_store *store,
                                    struct connection *connection, const struct slice_query *query)
{
    struct slice_reply *reply = NEW(struct slice_reply);
    *reply = (struct slice_reply){ { read_page, on_page, .failure = 0 },
                                   store,
                                   recordings_merger(recordings),
                                   connection,
                                   .query = *query };
    reply->query.container = query->container ? container_ref(query->container) : NULL;
    reply->query.image = query->image ? must_strdup(query->image) : NULL;
    reply->query.until = MIN(query->until, clock_wall());
    slice_merger_hold(reply->merger);

    for (struct recording *each = NULL; (each = recordings_next_stored(recordings, each));) {
        reply->is_recorded |= is_in_query(each, query);
        if (!is_in_query(each, query) || !recording_has_news(each, reply->query.until))
            continue;
        struct recording_waiter *waiter = NEW(struct recording_waiter);
        *waiter = (struct recording_waiter){ .done = on_cut, .userdata = reply };
        *ARRAY_APPEND(reply->waiters, reply->waiter_count) = waiter;
        reply->awaited++;
        recording_wait(each, waiter);
    }
    return reply;
}

bool slice_reply_is_over(const struct slice_reply *reply)
{
    return !reply->is_at_store && reply->taken == reply->page_count &&
           (reply->work.failure < 0 || (reply->has_searched && reply->read == reply->findings.count));
}

struct profile_part *slice_reply_next(struct slice_reply *reply)
{
    if (reply->awaited > 0 || reply->is_at_store || slice_reply_is_over(reply))
        return NULL;
    if (reply->taken < reply->page_count)
        return reply->page[reply->taken++];
    /* Only now, as waiting for the cuts may have shown a stall. They are a moment after the query's end. */
    reply->query.present = slice_store_period(reply->store);
    reply->query.present.until = UINT64_MAX;
    reply->is_at_store = true;
    slice_store_submit(reply->store, &reply->work);
    return NULL;
}

static void put_range(const struct slice_reply *reply, struct buffer *out)
{
    static const char *const causes[] = {
        [GAP_UNRECORDED] = "unrecorded", [GAP_REMOVED] = "removed", [GAP_MERGED] = "merged"
    };
    const struct slice_findings *findings = &reply->findings;
    json_open_object(out, NULL);
    json_put_string(out, "type", "range");
    json_put_fixed(out, "from", findings->from / MICROSECOND, 6);
    json_put_fixed(out, "until", findings->until / MICROSECOND, 6);
    json_put_unsigned(out, "frequency", findings->frequency);
    json_put_boolean(out, "running", reply->is_recorded);
    json_put_unsigned(out, "cursor", findings->cursor);
    json_open_array(out, "missing");
    for (const struct gap *gap = findings->gaps; gap < findings->gaps + findings->gap_count; gap++) {
        json_open_object(out, NULL);
        json_put_fixed(out, "from", gap->from / MICROSECOND, 6);
        json_put_fixed(out, "until", gap->until / MICROSECOND, 6);
        json_put_string(out, "cause", causes[gap->cause]);
        json_close_object(out);
    }
    json_close_array(out);
    json_close_line(out);
}

static void warn_of(struct slice_reply *reply, size_t count, const char *why)
{
    AUTO_FREE char *text = must_format("%zu slices are left out: %s", count, why);
    if (count > 0)
        connection_warn(reply->connection, text);
}

int slice_reply_close(struct slice_reply *reply, struct error *error)
{
    const struct slice_findings *findings = &reply->findings;
    if (reply->work.failure < 0)
        return FAIL(error, -EIO, "%s", reply->work.error.text);
    warn_of(reply, reply->unreadable, "they are damaged, or were merged or removed while they were read");
    warn_of(reply, slice_store_refused(reply->store), "they wait for room on the collector's disk");

    bool is_known = reply->is_recorded || (!reply->query.container && !reply->query.image);
    if (findings->count == 0 && !(is_known && findings->frequency > 0)) {
        for (size_t i = 0; is_known && i < findings->gap_count; i++)
            connection_warn(reply->connection,
                            findings->gaps[i].cause == GAP_REMOVED
                                ? "older slices have gone to keep within continuous-storage"
                                : "no collector was profiling every container then, or its slices are gone");
        return -ENOENT;
    }
    warn_of(reply, reply->unweighed, "there are too many runs in that time");
    buffer_add(connection_output(reply->connection), reply->weights.data, reply->weights.length);
    put_range(reply, connection_output(reply->connection));
    return 0;
}
