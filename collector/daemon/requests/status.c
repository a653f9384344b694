#include "daemon/requests/status.h"

#include "lib/kernel/perf_event.h"
#include "lib/text/json_output.h"

/* The sysctl may have been raised since the collector gave up the capability that it now takes. */
static void put_perf_error(struct buffer *out)
{
    struct perf_event_attr attr = DUMMY_EVENT_ATTR;
    struct error error;

    attr.disabled = true;
    AUTO_CLOSE int fd = perf_event_open_self(&attr);
    if (fd < 0)
        perf_event_explain(fd, &error);
    json_put_string(out, "perf_error", fd < 0 ? error.text : NULL);
}

static void put_limits(const struct status_parts *parts, struct buffer *out)
{
    json_open_object(out, "containers");
    json_put_unsigned(out, "used", watches_count(parts->watches));
    json_put_unsigned(out, "limit", parts->settings->max_containers);
    json_close_object(out);

    json_open_object(out, "descriptors");
    json_put_unsigned(out, "used", parts->budget->used);
    json_put_unsigned(out, "limit", parts->budget->limit);
    json_close_object(out);
}

int request_status(struct connection *connection, struct request *request, void *userdata,
                   UNUSED struct error *error)
{
    const struct status_parts *parts = userdata;
    struct buffer *out = connection_output(connection);

    json_open_object(out, NULL);
    json_put_string(out, "type", "status");
    json_open_object(out, "status");
    json_put_string(out, "version", OCIPERF_VERSION);
    json_put_seconds(out, "started", parts->health->started);
    json_put_seconds(out, "interval", parts->settings->interval);
    json_put_string(out, "textfile", parts->settings->textfile);
    json_put_boolean(out, "only_annotated", parts->settings->only_annotated);
    json_put_boolean(out, "has_pmu", parts->health->has_pmu);
    put_perf_error(out);
    struct health saved;
    writer_give_back(writer_lend_saved(parts->writer, &saved));
    json_put_boolean(out, "state_write_failing", saved.state_is_stale);
    self_check_put_faults(parts->self_check, out);
    /* These would tell of other users' runs. */
    if (request->caller.sees_all)
        put_limits(parts, out);
    json_close_object(out);
    json_close_line(out);
    connection_done(connection, NULL, NULL);
    return 0;
}
