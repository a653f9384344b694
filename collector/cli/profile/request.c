#include "cli/profile/request.h"

#include "cli/common/stream.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"
#include "lib/terminal/figure.h"
#include "lib/text/json_output.h"
#include "lib/text/parse.h"
#include "lib/text/parse_time.h"

#define LIMIT_MAX 1000

static int put_range(const struct command *command, const struct arguments *arguments, struct buffer *request)
{
    struct error error;
    uint64_t now = clock_wall(), from = 0, until = now;
    if (arguments->until && parse_time(arguments->until, now, &until, &error) < 0)
        return usage_error(command, "--until: %s", error.text);
    if (arguments->since && parse_time(arguments->since, now, &from, &error) < 0)
        return usage_error(command, "--since: %s", error.text);
    if (arguments->since && from + MILLISECOND > now)
        return usage_error(command, "--since: '%s' is not in the past", arguments->since);
    if (arguments->since && until <= from)
        return usage_error(command, "--until: '%s' is %s, which is not after --since", arguments->until,
                           figure_time(clock_seconds(until)).text);
    if (arguments->all && !arguments->since)
        parse_time(ALL_SINCE_DEFAULT, MIN(until, now), &from, &error);

    if (arguments->since || arguments->all)
        json_put_fixed(request, "from", MAX(from / MICROSECOND, 1), 6);
    if (arguments->until)
        json_put_fixed(request, "until", MAX(until / MICROSECOND, 1), 6);
    return OPTIONS_PARSED;
}

int profile_request_write(const struct command *command, const struct arguments *arguments,
                          struct buffer *request)
{
    struct error error;
    uint64_t limit = 0;
    if (arguments->limit && parse_number(arguments->limit, 1, LIMIT_MAX, &limit, &error) < 0)
        return usage_error(command, "--limit: %s", error.text);
    uint64_t duration = 0, hertz = 0;
    if (arguments->duration &&
        parse_duration(arguments->duration, MILLISECOND, STREAM_DURATION_MAX, &duration, &error) < 0)
        return usage_error(command, "--duration: %s", error.text);
    if (arguments->frequency &&
        parse_number(arguments->frequency, 1, STREAM_FREQUENCY_MAX, &hertz, &error) < 0)
        return usage_error(command, "--frequency: %s", error.text);

    protocol_open_request(request, "profile");
    if (arguments->image)
        json_put_string(request, "image", arguments->image);
    else if (arguments->all)
        json_put_boolean(request, "all", true);
    else
        json_put_string(request, "container", arguments->container);
    if (arguments->off_cpu)
        json_put_boolean(request, "off_cpu", true);
    if (limit)
        json_put_unsigned(request, "limit", limit);
    if (arguments->duration)
        json_put_seconds(request, "duration", duration);
    if (arguments->frequency)
        json_put_unsigned(request, "frequency", hertz);
    if (arguments->event)
        json_put_string(request, "event", arguments->event);
    return put_range(command, arguments, request);
}

int profile_request_base(const struct command *command, const struct arguments *arguments,
                         struct arguments *ret, char **ret_text)
{
    struct error error;
    uint64_t now = clock_wall(), from, until;
    char *text = *ret_text = must_strdup(arguments->base), *dots = strstr(text, "..");
    *ret = *arguments;
    ret->since = ret->until = NULL;
    if (!dots) {
        ret->image = text_after(text, "image:");
        ret->container = ret->image ? NULL : text;
        if (arguments->all || !*(ret->image ?: text))
            return usage_error(command, "--base: give %sTIME..TIME",
                               arguments->all ? "" : "a container, image:REF or ");
        ret->limit = ret->image ? ret->limit : NULL;
        return OPTIONS_PARSED;
    }

    *dots = '\0';
    ret->since = text;
    ret->until = dots + 2;
    ret->duration = ret->frequency = ret->event = NULL;
    if (parse_time(ret->since, now, &from, &error) < 0 || parse_time(ret->until, now, &until, &error) < 0)
        return usage_error(command, "--base: %s", error.text);
    if (from >= MIN(until, now))
        return usage_error(command, "--base: give the earlier time first, as in 2h..1h");
    return OPTIONS_PARSED;
}
