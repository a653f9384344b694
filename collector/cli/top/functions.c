#include "cli/top/functions.h"

#include "lib/base/clock.h"
#include "lib/client/profile_gather.h"
#include "lib/client/profile_table.h"
#include "lib/client/run_object.h"
#include "lib/protocol/protocol.h"
#include "lib/text/json_output.h"

#define RECORDING (2 * SECOND)
#define CONNECT_PATIENCE (100 * MILLISECOND)

static void stop(struct top_functions *functions)
{
    call_end(&functions->call);
    if (functions->gather)
        profile_gather_free(MOVE(functions->gather));
}

static void record(struct top_functions *functions)
{
    AUTO_BUFFER struct buffer request = { 0 };
    struct error error;

    functions->gather = profile_gather_new();
    protocol_open_request(&request, "profile");
    json_put_string(&request, "container", run_text(functions->run, "id"));
    json_put_seconds(&request, "duration", RECORDING);
    if (call_begin(&functions->call, functions->invocation, &request, CONNECT_PATIENCE, RECORDING, &error) <
        0)
        functions->failure = error;
}

void top_functions_open(struct top_functions *functions, const struct invocation *invocation,
                        json_object *run)
{
    *functions = (struct top_functions){ .invocation = invocation, .run = json_object_get(run) };
    record(functions);
}

void top_functions_close(struct top_functions *functions)
{
    stop(functions);
    json_object_put(functions->run);
    buffer_release(&functions->table);
    *functions = (struct top_functions){ 0 };
}

/* Two users may give their containers one id, and the collector then takes the caller's own. */
static bool is_of_another_owner(json_object *item, json_object *run)
{
    json_object *container =
        json_member(json_member(item, "profile", json_type_object), "container", json_type_object);
    uint64_t recorded, wanted;
    return json_unsigned(container, "uid", &recorded) && json_unsigned(run, "uid", &wanted) &&
           recorded != wanted;
}

static int read_recording(struct top_functions *functions, struct profile_report **ret, struct error *error)
{
    for (;;) {
        AUTO_JSON json_object *item = NULL;
        int r = call_next(&functions->call, 0, &item, error);
        if (r <= 0)
            return r ?: profile_gather_finish(functions->gather, ret, error);
        if (is_of_another_owner(item, functions->run))
            return FAIL(error, -ENOTUNIQ,
                        "another user's container has the same id: run top as this one's owner");
        profile_gather_take(functions->gather, item);
    }
}

bool top_functions_step(struct top_functions *functions)
{
    AUTO(profile_report) *report = NULL;
    struct error error;
    int r = functions->call.client ? read_recording(functions, &report, &error) : -EAGAIN;
    if (r == -EAGAIN)
        return false;

    stop(functions);
    if (r < 0) {
        functions->failure = error;
        return true;
    }
    buffer_truncate(&functions->table, 0);
    profile_table_write(report, (struct table_options){ .rows = PROFILE_FRAMES_MAX }, &functions->table);
    record(functions);
    return true;
}
