#include "cli/top/why.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/client/run_object.h"
#include "lib/protocol/protocol.h"
#include "lib/text/json_output.h"

#define WINDOW (2 * SECOND)
#define CONNECT_PATIENCE (100 * MILLISECOND)

static void ask(struct top_why *why)
{
    AUTO_BUFFER struct buffer request = { 0 };
    struct error error;
    uint64_t uid = 0;

    /* Two users may give their containers one id. */
    json_unsigned(why->run, "uid", &uid);
    AUTO_FREE char *container = must_format("uid:%ju:%s", (uintmax_t)uid, run_text(why->run, "id"));
    protocol_open_request(&request, "window");
    json_put_string(&request, "container", container);
    json_put_seconds(&request, "duration", WINDOW);
    if (call_begin(&why->call, why->invocation, &request, CONNECT_PATIENCE, WINDOW, &error) < 0)
        why->failure = error;
}

void top_why_open(struct top_why *why, const struct invocation *invocation, json_object *run)
{
    *why = (struct top_why){ .invocation = invocation, .run = json_object_get(run) };
    ask(why);
}

void top_why_close(struct top_why *why)
{
    call_end(&why->call);
    json_object_put(why->run);
    json_object_put(why->window);
    *why = (struct top_why){ 0 };
}

bool top_why_step(struct top_why *why)
{
    while (why->call.client) {
        AUTO_JSON json_object *item = NULL;
        struct error error;
        int r = call_next(&why->call, 0, &item, &error);
        if (r == -EAGAIN)
            break;
        if (json_member(item, "run", json_type_object)) {
            json_object_put(why->window);
            why->window = json_object_get(json_member(item, "run", json_type_object));
        }
        if (r < 0)
            why->failure = error;
        if (r == 0 && text_equal(run_text(why->window, "state"), "running"))
            ask(why);
        if (r <= 0)
            return true;
    }
    return false;
}
