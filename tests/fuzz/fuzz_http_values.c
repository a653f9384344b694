/* One text, taken for the two that `ociperf serve` parses itself: a time, and an Authorization header. */
#include "lib/base/clock.h"
#include "lib/text/parse_time.h"
#include "serve/token.h"
#include "support/fuzz.h"

#define NOW (1800000000 * SECOND)
#define SECRET "0123456789abcdef"

static bool check_time(const char *text)
{
    uint64_t time, again;
    struct error error = { "" };
    if (!succeeded(parse_time(text, NOW, &time, &error), &error))
        return false;

    struct tm parts;
    char date[32];
    CHECK(time <= INT64_MAX && gmtime_r(&(time_t){ (time_t)(time / SECOND) }, &parts));
    CHECK(strftime(date, sizeof date, "%FT%T", &parts) > 0);
    AUTO_FREE char *written = must_format("%s.%09uZ", date, (unsigned)(time % SECOND));
    CHECK(parse_time(written, NOW, &again, &error) == 0 && again == time);
    return true;
}

/* Neither the start of the right token nor a longer one may get in with it. */
static bool check_authorization(const char *text)
{
    static const struct token right = { SECRET, sizeof SECRET - 1 }, longer = { SECRET "0", sizeof SECRET };
    bool is_admitted = token_admits(&right, text);
    CHECK(!is_admitted || !token_admits(&longer, text));
    CHECK(!is_admitted || strncasecmp(text, "Basic ", 6) == 0 || strstr(text, " " SECRET));
    return is_admitted;
}

bool fuzz_input(const char *bytes, size_t size)
{
    AUTO_FREE char *text = must_strndup(bytes, size);
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true); /* with summer time, and in need of no file */
    return check_time(text) || check_authorization(text);
}
