#include "lib/text/parse_time.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/text/parse.h"

#include <ctype.h>
#include <string.h>

#define AGE_MAX (36500 * DAY)

/* For strptime: what stands before the zone, and what after it. */
static const struct form {
    const char *head, *tail;
    bool lacks_date;
} forms[] = {
    { "%H:%M:%S", "", true },
    { "%H:%M", "", true },
    { "%Y-%m-%dT%H:%M:%S", "", false },
    { "%Y-%m-%dT%H:%M", "", false },
    { "%Y-%m-%d %H:%M:%S", "", false },
    { "%Y-%m-%d %H:%M", "", false },
    { "%Y-%m-%d", "", false },
    { "%a %b %d %H:%M:%S", " %Y", false }, /* date, in the C locale and in English ones */
    { "%a %b %d %I:%M:%S %p", " %Y", false },
    { "%a %d %b %H:%M:%S", " %Y", false },
    { "%a %d %b %Y %I:%M:%S %p", "", false },
    { "%a, %d %b %Y %H:%M:%S", "", false }, /* date -R */
};

struct moment {
    struct tm parts;
    uint64_t fraction;
    bool has_offset; /* else it is local time */
    long offset;
};

static const char *take_fraction(const char *at, struct moment *moment)
{
    if ((*at != '.' && *at != ',') || !isdigit((unsigned char)at[1]))
        return at;
    uint64_t unit = SECOND;
    for (at++; isdigit((unsigned char)*at); at++)
        moment->fraction += (uint64_t)(*at - '0') * (unit /= 10);
    return at;
}

static bool is_word(const char *at, size_t length, const char *word)
{
    return strlen(word) == length && strncasecmp(at, word, length) == 0;
}

/* Other zones' names are not unique, so they stay unread. */
static const char *take_zone(const char *at, struct moment *moment)
{
    struct tm zone = { 0 };
    at += strspn(at, " ");
    const char *end = strptime(at, "%z", &zone);
    size_t length = strcspn(at, " ");

    if (end || is_word(at, length, "UTC") || is_word(at, length, "GMT")) {
        moment->has_offset = true;
        moment->offset = zone.tm_gmtoff;
        return end ?: at + length;
    }
    for (int is_summer = 0; is_summer <= 1; is_summer++) {
        if (is_word(at, length, tzname[is_summer])) {
            moment->parts.tm_isdst = is_summer;
            return at + length;
        }
    }
    return at;
}

static bool read_form(const char *text, const struct form *form, struct moment *ret)
{
    *ret = (struct moment){ .parts.tm_isdst = -1 };
    const char *at = strptime(text, form->head, &ret->parts);
    if (at && strstr(form->head, "%S"))
        at = take_fraction(at, ret);
    if (at)
        at = strptime(take_zone(at, ret), form->tail, &ret->parts);
    return at && !*at;
}

static time_t seconds_of(struct moment moment)
{
    return moment.has_offset ? timegm(&moment.parts) - moment.offset : mktime(&moment.parts);
}

static void add_latest_date(struct moment *moment, time_t now)
{
    struct tm today;
    if (moment->has_offset)
        gmtime_r(&(time_t){ now + moment->offset }, &today);
    else
        localtime_r(&now, &today);
    moment->parts.tm_year = today.tm_year;
    moment->parts.tm_mon = today.tm_mon;
    moment->parts.tm_mday = today.tm_mday;
    moment->parts.tm_mday -= seconds_of(*moment) > now;
}

/* strptime takes 31 days for every month. */
static bool is_in_calendar(struct tm parts)
{
    struct tm date = { .tm_year = parts.tm_year, .tm_mon = parts.tm_mon, .tm_mday = parts.tm_mday };
    timegm(&date);
    return date.tm_mday == parts.tm_mday;
}

int parse_time(const char *text, uint64_t now, uint64_t *ret, struct error *error)
{
    uint64_t age;
    int r = parse_duration(text, 0, AGE_MAX, &age, error);
    if (r == 0)
        *ret = now - MIN(now, age);
    if (r != -EINVAL)
        return r;

    AUTO_FREE char *copy = must_strdup(text);
    for (char *at = copy; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    const char *trimmed = text_trim(copy);
    tzset();

    for (const struct form *form = forms; form < forms + ARRAY_SIZE(forms); form++) {
        struct moment moment;
        if (!read_form(trimmed, form, &moment))
            continue;
        if (form->lacks_date)
            add_latest_date(&moment, (time_t)(now / SECOND));
        time_t seconds = seconds_of(moment);
        if ((!form->lacks_date && !is_in_calendar(moment.parts)) || seconds < 0 ||
            (uint64_t)seconds >= INT64_MAX / SECOND)
            return FAIL(error, -ERANGE, "'%.80s' is no date from 1970 to 2261", text);
        *ret = (uint64_t)seconds * SECOND + moment.fraction;
        return 0;
    }
    return FAIL(error, -EINVAL,
                "'%.80s' is not a time: write one like 90m, 03:10, '2026-01-31 03:10' or "
                "2026-01-31T03:10:00+01:00",
                text);
}
