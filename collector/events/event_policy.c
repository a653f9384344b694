#include "events/event_policy.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <fnmatch.h>

static const char separators[] = ",; \t\r\n";

static enum event_kind kind_named(const char *name)
{
    enum event_kind kind = 0;
    while (kind < EVENT_KIND_COUNT && strcasecmp(name, event_kind_names[kind]) != 0)
        kind++;
    return kind;
}

int event_patterns_check(const char *patterns, struct error *error)
{
    if (strlen(patterns) > EVENT_PATTERNS_MAX)
        return FAIL(error, -E2BIG, "it is longer than %d bytes", EVENT_PATTERNS_MAX);

    AUTO_FREE char *copy = must_strdup(patterns);
    for (char *rest = copy, *pattern; (pattern = strsep(&rest, separators));)
        if (*pattern == '@' && !text_equal(pattern, "@default") &&
            kind_named(pattern + 1) == EVENT_KIND_COUNT)
            return FAIL(
                error, -EINVAL,
                "'%.64s' is not a kind of event: use @default, @software, @hardware, @cache, @raw, @pmu, "
                "@vendor, @tracepoint or @other",
                pattern);
    return 0;
}

static bool matches(const char *pattern, const char *name, enum event_kind kind)
{
    if (text_equal(pattern, "@default"))
        return kind != EVENT_TRACEPOINT && kind != EVENT_OTHER;
    if (*pattern == '@')
        return kind_named(pattern + 1) == kind;
    return fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

bool event_policy_allows(const struct event_policy *policy, const char *name, enum event_kind kind)
{
    if (policy->for_user && (kind == EVENT_TRACEPOINT || kind == EVENT_OTHER))
        return false;

    AUTO_FREE char *copy = must_strdup(policy->patterns);
    for (char *rest = copy, *pattern; (pattern = strsep(&rest, separators));)
        if (matches(pattern, name, kind))
            return true;
    return false;
}
