#include "lib/text/parse.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static const struct {
    const char *names[5];
    uint64_t length;
} units[] = {
    { { "d", "day", "days" }, DAY },
    { { "h", "hr", "hour", "hours" }, HOUR },
    { { "m", "min", "mins", "minute", "minutes" }, MINUTE },
    { { "s", "sec", "secs", "second", "seconds" }, SECOND },
    { { "ms", "msec" }, MILLISECOND },
    { { "us", "usec" }, MICROSECOND },
};

int parse_boolean(const char *text, bool *ret, struct error *error)
{
    static const char *const words[] = { "false", "true", "0", "1", "no", "yes", "off", "on" };
    AUTO_FREE char *copy = must_strdup(text);
    const char *word = text_trim(copy);

    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (strcasecmp(word, words[i]) == 0) {
            *ret = i % 2 == 1;
            return 0;
        }
    }
    return FAIL(error, -EINVAL, "'%.80s' is not a boolean: write true or false", text);
}

int parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *ret, struct error *error)
{
    AUTO_FREE char *copy = must_strdup(text);
    const char *digits = text_trim(copy);
    char *end;

    errno = 0;
    uint64_t number = strtoull(digits, &end, 10);
    if (!isdigit((unsigned char)*digits) || *end || errno || number < least || number > most)
        return FAIL(error, -EINVAL, "'%.80s' is not a whole number from %" PRIu64 " to %" PRIu64, text, least,
                    most);
    *ret = number;
    return 0;
}

int parse_size(const char *text, uint64_t least, uint64_t most, uint64_t *ret, struct error *error)
{
    static const char prefixes[] = "kmgt";
    AUTO_FREE char *copy = must_strdup(text);
    const char *digits = text_trim(copy);
    char *unit = copy;
    double size = isdigit((unsigned char)*digits) ? strtod(digits, &unit) : -1;

    if (size >= 0 && (size_t)(unit - digits) == strspn(digits, "0123456789.")) {
        unit = text_trim(unit);
        const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
        if (prefix) {
            size *= (double)(KIB << 10 * (prefix - prefixes));
            unit += 1 + (tolower((unsigned char)unit[1]) == 'i');
        }
        if ((!*unit || strcasecmp(unit, "b") == 0) && size >= (double)least && size <= (double)most) {
            *ret = (uint64_t)size;
            return 0;
        }
    }
    if (most < KIB)
        return FAIL(error, -EINVAL, "'%.80s' is not a size from %" PRIu64 " to %" PRIu64 " bytes", text,
                    least, most);
    bool is_small = most < MIB;
    return FAIL(error, -EINVAL, "'%.80s' is not a size from %" PRIu64 "KiB to %" PRIu64 "%s", text,
                least / KIB, most / (is_small ? KIB : MIB), is_small ? "KiB" : "MiB");
}

static uint64_t unit_length(const char *name, size_t length)
{
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        for (size_t j = 0; j < ARRAY_SIZE(units[i].names) && units[i].names[j]; j++)
            if (strlen(units[i].names[j]) == length && strncasecmp(units[i].names[j], name, length) == 0)
                return units[i].length;
    return 0;
}

/* Not strtod, which also reads "inf", "0x1p3" and the locale's decimal comma. */
static bool take_decimal(const char **cursor, long double *ret)
{
    const char *at = *cursor;
    long double value = 0, divisor = 1;
    bool any = false;

    for (; isdigit((unsigned char)*at); at++, any = true)
        value = value * 10 + (*at - '0');
    if (*at == '.') {
        for (at++; isdigit((unsigned char)*at); at++, any = true) {
            value = value * 10 + (*at - '0');
            divisor *= 10;
        }
    }
    *cursor = at;
    *ret = value / divisor;
    return any;
}

static bool sum_duration(const char *start, long double *ret)
{
    const char *at = start;
    long double total = 0;

    do {
        bool first = at == start;
        long double value;
        if (!take_decimal(&at, &value))
            return false;
        at += strspn(at, " \t");

        size_t length = 0;
        while (isalpha((unsigned char)at[length]))
            length++;
        uint64_t unit = first && !*at ? SECOND : unit_length(at, length);
        if (unit == 0)
            return false;
        total += value * (long double)unit;
        at += length + strspn(at + length, " \t");
    } while (*at);

    *ret = total + 0.5L;
    return true;
}

int parse_duration(const char *text, uint64_t least, uint64_t most, uint64_t *ret, struct error *error)
{
    AUTO_FREE char *copy = must_strdup(text);
    long double total;

    if (!sum_duration(text_trim(copy), &total))
        return FAIL(error, -EINVAL, "'%.80s' is not a duration: write one like 200ms, 5s or 2m", text);
    if (!(total < (long double)most + 1) || (uint64_t)total < least)
        return FAIL(error, -ERANGE, "'%.80s' is out of range: write a duration from %s to %s", text,
                    format_duration(least).text, format_duration(most).text);
    *ret = (uint64_t)total;
    return 0;
}

struct duration_text format_duration(uint64_t duration)
{
    struct duration_text result = { "0s" };
    if (duration == 0)
        return result;

    size_t i = 0;
    while (i + 1 < ARRAY_SIZE(units) && duration % units[i].length != 0)
        i++;
    snprintf(result.text, sizeof result.text, "%" PRIu64 "%s", duration / units[i].length, units[i].names[0]);
    return result;
}
