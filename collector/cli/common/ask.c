#include "cli/common/ask.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/bundle/json_text.h"
#include "lib/protocol/client.h"
#include "lib/terminal/output.h"
#include "lib/text/json_output.h"
#include "lib/text/parse.h"

void reply_release(struct reply *reply)
{
    for (size_t i = 0; i < reply->count; i++) {
        json_object_put(reply->runs[i].object);
        free(reply->runs[i].text);
    }
    free(reply->runs);
    free(reply->outages);
}

static int keep_run(struct reply *reply, json_object *item, const char *line, struct error *error)
{
    json_object *run = json_member(item, "run", json_type_object);
    struct json_place root, place;

    if (!run || json_text_root(line, &root, error) < 0 || json_text_member(line, root, "run", &place) != 1)
        return FAIL(error, -EBADMSG, "the collector sent a run that cannot be read: is it of this version?");
    *ARRAY_APPEND(reply->runs, reply->count) =
        (struct reply_run){ json_object_get(run), must_strndup(line + place.start, place.end - place.start) };
    return 0;
}

void ask_log_warnings(json_object *done)
{
    json_object *warnings = json_member(done, "warnings", json_type_array);
    for (size_t i = 0; i < json_length(warnings); i++)
        log_warning("%s", json_object_get_string(json_object_array_get_idx(warnings, i)) ?: "");
}

static int read_reply(struct client *client, uint64_t deadline, struct reply *reply, struct error *error)
{
    for (;;) {
        AUTO_JSON json_object *line = NULL;
        int r = client_next(client, deadline, &line, error);
        if (r == 0)
            ask_log_warnings(line);
        if (r <= 0)
            return r;
        const char *type = json_string(line, "type") ?: "";
        struct reply_outage outage;
        if (text_equal(type, "outage") && json_number(line, "from", &outage.from) &&
            json_number(line, "until", &outage.until))
            *ARRAY_APPEND(reply->outages, reply->outage_count) = outage;
        if (!text_equal(type, "run"))
            continue;
        r = keep_run(reply, line, client_line(client), error);
        if (r < 0)
            return r;
    }
}

int ask_for_runs(const struct invocation *invocation, struct buffer *request, int fd, struct reply *reply)
{
    uint64_t deadline = clock_monotonic() + invocation->timeout;
    AUTO(client) *client = NULL;
    struct error error;

    json_close_line(request);
    int r = client_ask(invocation->socket, request, &fd, fd >= 0, deadline, &client, &error);
    if (r >= 0)
        r = read_reply(client, deadline, reply, &error);

    if (r == -ETIMEDOUT)
        log_error(
            "the collector at %s did not answer within %s: it is stopped or overloaded, and may yet act "
            "on the request. See its log, or wait longer with --timeout",
            invocation->socket, format_duration(invocation->timeout).text);
    else if (r < 0)
        log_error("%s", error.text);
    return r;
}

int ask_for_one_run(const struct invocation *invocation, struct buffer *request, int fd, struct reply *reply)
{
    int r = ask_for_runs(invocation, request, fd, reply);
    if (r < 0 || reply->count == 1)
        return r;
    log_error("the collector sent %zu runs where one was expected: is it of this version?", reply->count);
    return -EBADMSG;
}

int ask_and_print_run(const struct invocation *invocation, struct buffer *request, int fd, run_printer *print)
{
    AUTO_REPLY struct reply reply = { 0 };
    if (ask_for_one_run(invocation, request, fd, &reply) < 0)
        return EXIT_FAILURE;

    AUTO_BUFFER struct buffer out = { 0 };
    if (invocation->json)
        buffer_add_format(&out, "%s\n", reply.runs[0].text);
    else
        print(reply.runs[0].object, &out);
    return output_print(&out);
}
