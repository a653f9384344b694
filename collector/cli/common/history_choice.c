#include "cli/common/history_choice.h"

#include "lib/base/clock.h"
#include "lib/protocol/protocol.h"
#include "lib/terminal/options.h"
#include "lib/text/json_output.h"
#include "lib/text/parse.h"
#include "lib/text/parse_time.h"

int history_choice_parse(const struct command *command, const char *since, const char *limit, uint64_t most,
                         struct history_choice *choice)
{
    struct error error;
    uint64_t now = clock_wall(), time = 0;
    if (since && parse_time(since, now, &time, &error) < 0)
        return usage_error(command, "--since: %s", error.text);
    if (since && time + MILLISECOND > now)
        return usage_error(command, "--since: '%s' is not in the past", since);
    choice->since = since ? now - time : 0;
    if (limit && parse_number(limit, 1, most, &choice->limit, &error) < 0)
        return usage_error(command, "--limit: %s", error.text);
    return OPTIONS_PARSED;
}

int history_choice_ask(const struct invocation *invocation, const struct history_choice *choice,
                       struct reply *reply, bool *ret_has_more)
{
    AUTO_BUFFER struct buffer request = { 0 };
    protocol_open_request(&request, "runs");
    if (choice->image)
        json_put_string(&request, "image", choice->image);
    if (choice->since)
        json_put_seconds(&request, "since", choice->since);
    if (choice->until)
        json_put_seconds(&request, "until", choice->until);
    if (choice->name)
        json_put_string(&request, "name", choice->name);
    if (choice->namespace)
        json_put_string(&request, "namespace", choice->namespace);
    if (choice->labels.count > 0) {
        json_open_array(&request, "labels");
        for (size_t i = 0; i < choice->labels.count; i++)
            json_put_string(&request, NULL, choice->labels.items[i]);
        json_close_array(&request);
    }
    if (choice->sort)
        json_put_string(&request, "sort", choice->sort);
    if (choice->only_failed)
        json_put_boolean(&request, "failed", true);
    json_put_unsigned(&request, "limit", choice->limit + 1);
    json_put_boolean(&request, "to_compare", choice->to_compare);
    json_put_boolean(&request, "outages", !choice->to_compare);
    int r = ask_for_runs(invocation, &request, NO_DESCRIPTOR, reply);

    *ret_has_more = reply->count > choice->limit;
    if (*ret_has_more) {
        size_t extra = choice->sort ? reply->count - 1 : 0;
        json_object_put(reply->runs[extra].object);
        free(reply->runs[extra].text);
        memmove(reply->runs + extra, reply->runs + extra + 1, (--reply->count - extra) * sizeof *reply->runs);
    }
    return r;
}
