#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/client/profile_format.h"
#include "lib/client/profile_gather.h"
#include "lib/client/run_object.h"
#include "lib/protocol/protocol.h"
#include "lib/text/json_output.h"
#include "lib/text/parse.h"
#include "serve/pages.h"
#include "serve/pull.h"
#include "serve/times.h"

#define SECONDS_MAX 300

/* For how long the collector records a container that has no annotation, if the request does not say. */
#define SECONDS_UNSAID 10

static int take_profile(json_object *item, void *gather, UNUSED struct error *error)
{
    profile_gather_take(gather, item);
    return 0;
}

static int take_state(json_object *item, void *is_running, UNUSED struct error *error)
{
    if (text_equal(run_text(json_member(item, "run", json_type_object), "state"), "running"))
        *(bool *)is_running = true;
    return 0;
}

/* The collector's refusals are only words, so a second question tells a wrong name from a busy collector. */
static bool is_absent(const struct exchange *exchange, const char *container, bool may_have_ended)
{
    AUTO_BUFFER struct buffer request = { 0 };
    struct error error;
    bool is_running = false;

    protocol_open_request(&request, "stat");
    json_put_string(&request, "container", container);
    int r = exchange_ask(exchange, &request, 0, take_state, &is_running, &error);
    return r == -EREMOTEIO || (r == 0 && !is_running && !may_have_ended);
}

static unsigned fetch(struct exchange *exchange, const char *container, uint64_t seconds, struct times times,
                      enum profile_format format)
{
    AUTO_BUFFER struct buffer request = { 0 };
    AUTO(profile_gather) *gather = profile_gather_new();
    AUTO(profile_report) *report = NULL;
    struct error error;

    protocol_open_request(&request, "profile");
    json_put_string(&request, "container", container);
    if (seconds > 0)
        json_put_seconds(&request, "duration", seconds * SECOND);
    times_put(&request, times);

    int r =
        exchange_ask(exchange, &request, (seconds ?: SECONDS_UNSAID) * SECOND, take_profile, gather, &error);
    if (r == -EREMOTEIO && is_absent(exchange, container, times.since || times.until))
        return exchange_fail(exchange, MHD_HTTP_NOT_FOUND, "%s", error.text);
    if (r < 0 || profile_gather_finish(gather, &report, &error) < 0)
        return exchange_fail(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", error.text);

    report->asked_container = container;
    profile_render(report, format, (struct table_options){ 0 }, &exchange->body);
    return MHD_HTTP_OK;
}

static unsigned answer(struct exchange *exchange, enum profile_format format)
{
    struct site *site = exchange->site;
    const char *container = exchange_parameter(exchange, "container");
    const char *seconds_text = exchange_parameter(exchange, "seconds");
    uint64_t seconds = 0;
    struct error error;

    bool is_pull = !container && format == PROFILE_PPROF;
    if (!is_pull && (!container || !*container || strlen(container) > PROTOCOL_CONTAINER_MAX))
        return exchange_fail(
            exchange, MHD_HTTP_BAD_REQUEST,
            "add container=NAME, with a name or an id of at most %d bytes: /targets lists them",
            PROTOCOL_CONTAINER_MAX);
    if (seconds_text && parse_number(seconds_text, 1, SECONDS_MAX, &seconds, &error) < 0)
        return exchange_fail(exchange, MHD_HTTP_BAD_REQUEST, "seconds: %s", error.text);

    struct times times;
    if (times_read(exchange, clock_wall(), &times) != MHD_HTTP_OK)
        return MHD_HTTP_BAD_REQUEST;
    if ((times.since || times.until) && (seconds_text || is_pull))
        return exchange_fail(exchange, MHD_HTTP_BAD_REQUEST,
                             "since and until go with container=NAME, and without seconds");

    unsigned status;
    if (++site->recordings > site->recordings_max)
        status = exchange_fail(
            exchange, MHD_HTTP_TOO_MANY_REQUESTS,
            "the limit of %u recordings at once is reached: try again, or raise --max-recordings",
            site->recordings_max);
    else if (is_pull)
        status = pull_answer(exchange, seconds ?: SECONDS_UNSAID);
    else
        status = fetch(exchange, container, seconds, times, format);
    site->recordings--;
    return status;
}

unsigned page_pprof(struct exchange *exchange)
{
    return answer(exchange, PROFILE_PPROF);
}

unsigned page_flame_graph(struct exchange *exchange)
{
    return answer(exchange, PROFILE_HTML);
}
