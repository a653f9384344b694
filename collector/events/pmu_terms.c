#include "events/pmu_terms.h"

#include "events/generic_events.h"
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <ctype.h>

static const char *const config_formats[][2] = {
    { "config", "config:0-63" },
    { "config1", "config1:0-63" },
    { "config2", "config2:0-63" },
};

static bool read_number(const char *text, int base, uint64_t *ret)
{
    char *end;
    errno = 0;
    *ret = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : base);
    return isxdigit((unsigned char)*text) && !*end && errno == 0;
}

bool raw_event_parse(const char *text, uint64_t *ret)
{
    return text[0] == 'r' && read_number(text + 1, 16, ret);
}

static bool read_bit(const char **at, unsigned long *ret)
{
    char *end;
    if (!isdigit((unsigned char)**at))
        return false;
    *ret = strtoul(*at, &end, 10);
    *at = end;
    return *ret < 64;
}

int pmu_format_apply(const char *format, uint64_t value, uint64_t config[3])
{
    const char *at = text_after(format, "config");
    if (!at)
        return -EINVAL;
    uint64_t *word = *at == '1' || *at == '2' ? &config[*at++ - '0'] : &config[0];
    if (*at != ':')
        return -EINVAL;

    uint64_t mask = 0;
    do {
        unsigned long first;
        at++;
        if (!read_bit(&at, &first))
            return -EINVAL;
        unsigned long last = first;
        if (*at == '-' && (at++, !read_bit(&at, &last) || last < first))
            return -EINVAL;
        mask |= (UINT64_MAX >> (63 - last)) & (UINT64_MAX << first);
    } while (*at == ',');
    if (*at)
        return -EINVAL;

    for (unsigned bit = 0; bit < 64; bit++) {
        if (mask >> bit & 1) {
            *word = (*word & ~(1ULL << bit)) | (value & 1) << bit;
            value >>= 1;
        }
    }
    return value == 0 ? 0 : -ERANGE;
}

static const char *find_format(const struct pmu *pmu, const char *term)
{
    for (size_t i = 0; i < ARRAY_SIZE(config_formats); i++)
        if (strcasecmp(term, config_formats[i][0]) == 0)
            return config_formats[i][1];
    return pmu_files_find(&pmu->formats, term);
}

static int explain_unknown(const struct pmu *pmu, const char *term, struct error *error)
{
    struct near_matches nearest = { .word = term };
    name_list_consider(&pmu->formats.names, &nearest);
    name_list_consider(&pmu->aliases.names, &nearest);
    if (nearest.count > 0)
        return FAIL(error, -ENOENT, "the PMU %s has no term or event '%s'; did you mean '%s'?", pmu->name,
                    term, nearest.names[0]);
    return FAIL(error, -ENOENT, "the PMU %s has no term or event '%s'; see format and events in %s",
                pmu->name, term, pmu->path);
}

static int set_label(const char *label, struct pmu_terms *terms, struct error *error)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    struct generic_event generic;

    if (!*label || label[strspn(label, allowed)] || strlen(label) > EVENT_LABEL_MAX)
        return FAIL(error, -EINVAL, "name= takes 1 to %d letters, digits, '_', '.' and '-'", EVENT_LABEL_MAX);
    /* Totals and ratios go by name. */
    if (generic_event_find(label, &generic))
        return FAIL(error, -EINVAL, "'%s' is the name of another event: choose a different name=", label);
    stpcpy(terms->label, label);
    return 0;
}

static int set_term(const struct pmu *pmu, const char *term, const char *value, struct pmu_terms *terms,
                    struct error *error)
{
    const char *format = find_format(pmu, term);
    uint64_t number = 1;
    if (!format)
        return explain_unknown(pmu, term, error);
    if (value && !read_number(value, 10, &number))
        return FAIL(error, -EINVAL, "the value of %s must be a number such as 60 or 0x3c, not '%s'", term,
                    value);

    int r = pmu_format_apply(format, number, terms->config);
    if (r == -ERANGE)
        return FAIL(error, r, "%s is too large for %s, whose bits are %s", value, term, format);
    return r < 0 ? FAIL(error, r, "the format of %s, '%.64s', is not one that ociperf knows", term, format)
                 : 0;
}

static bool gives_term(const char *text, const char *term)
{
    AUTO_FREE char *all = must_format(",%s", text);
    AUTO_FREE char *wanted = must_format(",%s=", term);
    return strcasestr(all, wanted) != NULL;
}

/* An alias leaves a term to the person, who wrote `given`, with "term=?". */
static int apply_alias(const struct pmu *pmu, const char *alias, const char *given, struct pmu_terms *terms,
                       struct error *error)
{
    AUTO_FREE char *copy = must_strdup(alias);
    int r = 0;
    for (char *rest = copy, *value; r == 0 && (value = strsep(&rest, ","));) {
        const char *term = text_trim(strsep(&value, "="));
        if (!value || !text_equal(value, "?"))
            r = set_term(pmu, term, value, terms, error);
        else if (!gives_term(given, term))
            r = FAIL(error, -EINVAL, "it needs a value for %s: add %s=NUMBER between the slashes", term,
                     term);
    }
    return r;
}

int pmu_terms_parse(const struct pmu *pmu, const char *text, struct pmu_terms *ret, struct error *error)
{
    AUTO_FREE char *copy = must_strdup(text);
    bool selects = false;
    int r = 0;

    *ret = (struct pmu_terms){ 0 };
    for (char *rest = copy, *value; r == 0 && (value = strsep(&rest, ","));) {
        const char *term = strsep(&value, "=");
        const char *alias = value ? NULL : pmu_files_find(&pmu->aliases, term);
        uint64_t raw;
        if (!*term && !value)
            continue;
        if (strcasecmp(term, "name") == 0) {
            r = set_label(value ?: "", ret, error);
            continue;
        }
        selects = true;
        if (alias)
            r = apply_alias(pmu, alias, text, ret, error);
        else if (!value && !find_format(pmu, term) && raw_event_parse(term, &raw))
            ret->config[0] = raw;
        else
            r = set_term(pmu, term, value, ret, error);
    }
    if (r == 0 && !selects)
        return FAIL(error, -EINVAL, "it names no event: write %s/event=NUMBER/ or %s/NAME/", pmu->name,
                    pmu->name);
    return r;
}
