#include "lib/terminal/figure.h"

#include "lib/base/macros.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* Beyond any count, so that digits and separators always fit. */
#define FIGURE_MAX 1e20

static PRINTF_LIKE(1, 2) struct figure figure_format(const char *format, ...)
{
    struct figure figure;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(figure.text, sizeof figure.text, format, arguments);
    va_end(arguments);
    return figure;
}

static struct figure with_separators(struct figure plain)
{
    struct figure figure = { "" };
    size_t digits = strspn(plain.text, "0123456789"), used = 0;

    for (size_t i = 0; plain.text[i] && used + 2 < sizeof figure.text; i++) {
        if (i > 0 && i < digits && (digits - i) % 3 == 0)
            figure.text[used++] = ',';
        figure.text[used++] = plain.text[i];
    }
    return figure;
}

struct figure figure_count(uint64_t count)
{
    return with_separators(figure_format("%" PRIu64, count));
}

struct figure figure_decimal(double number, int decimals)
{
    struct figure plain = figure_format(number < FIGURE_MAX ? "%.*f" : "%.*e", decimals, number);
    size_t length = strlen(plain.text);

    if (number > 0 && strspn(plain.text, "0.") == length)
        return figure_format("<%.*s1", (int)length - 1, plain.text);
    return with_separators(plain);
}

struct figure figure_scaled(double number)
{
    static const char *const prefixes[] = { "", " K", " M", " G", " T" };
    size_t step = 0;

    for (; number >= 999.9995 && step + 1 < ARRAY_SIZE(prefixes); step++)
        number /= 1000;
    return figure_format("%s%s", figure_decimal(number, 3).text, prefixes[step]);
}

struct figure figure_amount(double number)
{
    return number < 1e6 ? figure_decimal(number, 0) : figure_scaled(number);
}

struct figure figure_span(double seconds)
{
    if (seconds < 0.99995)
        return figure_format("%sms", figure_decimal(seconds * 1000, 1).text);
    if (seconds < 59.995)
        return figure_format("%.2fs", seconds);

    uint64_t whole = (uint64_t)MIN(seconds + 0.005, 1e18), minutes = whole / 60, hours = minutes / 60;
    if (hours == 0)
        return figure_format("%" PRIu64 "m%02" PRIu64 "s", minutes, whole % 60);
    if (hours < 24)
        return figure_format("%" PRIu64 "h%02" PRIu64 "m", hours, minutes % 60);
    return figure_format("%" PRIu64 "d%02" PRIu64 "h", hours / 24, hours % 24);
}

static struct figure format_time(double seconds_since_epoch, bool is_short)
{
    struct figure figure;
    struct tm parts;
    time_t time = (time_t)MAX(MIN(seconds_since_epoch, 1e18), 0);

    if (!localtime_r(&time, &parts) ||
        strftime(figure.text, sizeof figure.text, is_short ? "%m-%d %R" : "%F %T %Z", &parts) == 0)
        return figure_format("unknown");
    return figure;
}

struct figure figure_time(double seconds_since_epoch)
{
    return format_time(seconds_since_epoch, false);
}

struct figure figure_short_time(double seconds_since_epoch)
{
    return format_time(seconds_since_epoch, true);
}

struct figure figure_bytes(double bytes)
{
    static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB" };
    size_t step = 0;

    for (; bytes >= 999.95 && step + 1 < ARRAY_SIZE(units); step++)
        bytes /= 1024;
    return figure_format("%s%s", figure_decimal(bytes, step > 0).text, units[step]);
}
