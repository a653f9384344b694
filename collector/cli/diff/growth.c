#include "cli/diff/growth.h"

#include "cli/common/call.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/client/profile_change.h"
#include "lib/client/profile_gather.h"
#include "lib/client/run_object.h"
#include "lib/model/naming.h"
#include "lib/text/json_output.h"

#define RUNS_MAX 20
#define FUNCTIONS_NAMED 5

/* By its time, as its id may have been used again. That also never begins a recording. */
static void gather_run(const struct invocation *invocation, json_object *run, struct profile_gather *gather)
{
    double started, ended;
    if (!json_number(run, "started", &started) || !json_number(run, "ended", &ended) || !(started > 0))
        return;
    AUTO_BUFFER struct buffer request = { 0 };
    uint64_t uid = 0;
    json_unsigned(run, "uid", &uid);
    AUTO_FREE char *container = must_format(OWNER_PREFIX "%ju:%s", (uintmax_t)uid, run_text(run, "id"));
    protocol_open_request(&request, "profile");
    json_put_string(&request, "container", container);
    json_put_fixed(&request, "from", (uint64_t)(started * 1e6), 6);
    json_put_fixed(&request, "until", (uint64_t)(MAX(ended, started) * 1e6) + 1, 6);

    struct call call = { 0 };
    struct error error;
    int r = call_begin(&call, invocation, &request, invocation->timeout, 0, &error);
    while (r >= 0 && call.client) {
        AUTO_JSON json_object *item = NULL;
        r = call_next(&call, NO_DEADLINE, &item, &error);
        if (r > 0)
            profile_gather_take(gather, item);
    }
}

/* NULL if none of its latest runs has a profile. */
static struct profile_report *report_of(const struct invocation *invocation, const struct selection *side)
{
    AUTO(profile_gather) *gather = profile_gather_new();
    struct profile_report *report = NULL;
    for (size_t i = side->count - MIN(side->count, RUNS_MAX); i < side->count; i++)
        gather_run(invocation, side->runs[i], gather);
    profile_gather_finish(gather, &report, &(struct error){ 0 });
    return report;
}

void growth_explain(const struct invocation *invocation, const struct pairing *pairing, const char *prefix)
{
    AUTO(profile_report) *before = report_of(invocation, &pairing->sides[BEFORE]);
    AUTO(profile_report) *after = before ? report_of(invocation, &pairing->sides[AFTER]) : NULL;
    AUTO_BUFFER struct buffer names = { 0 };
    if (!after)
        return;
    after->base = before;
    profile_change_name_growth(after, FUNCTIONS_NAMED, &names);
    if (names.length > 0)
        log_info("%sthese functions grew, for each run: %s", prefix, names.data);
    else
        log_info("%sin the profiles, no function grew by more than chance", prefix);
}
