#include "events/event_list.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <ctype.h>

static const char separators[] = ",; \t\r\n";

enum modifier {
    MODIFIER_USER = 1,
    MODIFIER_KERNEL = 2
};

struct parser {
    struct event_catalog *catalog;
    const struct event_policy *policy;
    struct event_list *list;
    struct warnings *warnings;
    size_t items;
    size_t failures;
    uint8_t group;      /* of the braces that it is in, or 0 */
    unsigned modifiers; /* those after these braces */
};

static bool are_modifiers(const char *letters)
{
    return *letters && !letters[strspn(letters, "ukUK")];
}

/* `text` may start with a colon. */
static int parse_modifiers(const char *text, unsigned *modifiers, struct error *error)
{
    const char *letters = text + (*text == ':');
    if (!are_modifiers(letters))
        return FAIL(error, -EINVAL, NOT_A_MODIFIER, text);
    for (; *letters; letters++)
        *modifiers |= tolower((unsigned char)*letters) == 'u' ? MODIFIER_USER : MODIFIER_KERNEL;
    return 0;
}

/* Other colons belong to the name of a tracepoint or a vendor's event. */
static int cut_modifiers(char *name, unsigned *modifiers, struct error *error)
{
    char *slash = strrchr(name, '/');
    int r = 0;
    if (slash && slash != strchr(name, '/') && slash[1]) {
        r = parse_modifiers(slash + 1, modifiers, error);
        slash[1] = '\0';
    }
    for (char *colon; r == 0 && (colon = strrchr(name, ':')) && are_modifiers(colon + 1); *colon = '\0')
        r = parse_modifiers(colon, modifiers, error);
    return r;
}

static int parse_event(const struct parser *parser, const char *text, struct event **ret, struct error *error)
{
    static const char *const letters[] = { "", "u", "k", "uk" };

    if (strlen(text) > EVENT_NAME_MAX)
        return FAIL(error, -ENAMETOOLONG, "it is longer than %d bytes", EVENT_NAME_MAX);

    AUTO_FREE char *name = must_strdup(text);
    unsigned modifiers = parser->modifiers;
    struct resolved_event resolved;
    int r = cut_modifiers(name, &modifiers, error);
    if (r == 0)
        r = event_resolve(parser->catalog, name, parser->failures < EVENT_SUGGESTIONS_MAX, &resolved, error);
    if (r != 0)
        return r;
    if (parser->policy && parser->policy->for_user && event_reveals_host(&resolved))
        return FAIL(error, -EPERM, FOR_ROOT_ALONE);
    if (parser->policy && !event_policy_allows(parser->policy, resolved.name, resolved.kind))
        return FAIL(error, -EPERM,
                    "an annotation may not ask for it; add it, or @%s, to the collector's allowed-events",
                    event_kind_names[resolved.kind]);
    *ret = event_from_resolved(&resolved, letters[modifiers]);
    return 0;
}

static const struct event *find_listed(const struct event_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->events[i]->name, name))
            return list->events[i];
    return NULL;
}

static bool encode_alike(const struct encoding *a, const struct encoding *b)
{
    return a->type == b->type && memcmp(a->config, b->config, sizeof a->config) == 0;
}

static int add_event(struct parser *parser, const char *text, struct error *error)
{
    struct event_list *list = parser->list;
    struct event *event;
    int r = parse_event(parser, text, &event, error);
    if (r != 0)
        return r;

    const struct event *listed = find_listed(list, event->name);
    if (listed && !encode_alike(listed->encodings, event->encodings))
        r = FAIL(error, -EEXIST, "another event of the list is already named %s", event->name);
    else if (!listed && list->count == EVENTS_MAX)
        r = FAIL(error, -E2BIG, "a list holds at most %d events", EVENTS_MAX);
    else if (!listed && parser->policy && list->count >= parser->policy->most)
        r = FAIL(error, -E2BIG, "an annotation may ask for at most %zu events, the collector's max-events",
                 parser->policy->most);
    if (listed || r < 0) {
        event_unref(event);
        return r;
    }
    list->groups[list->count] = parser->group;
    list->events[list->count++] = event;
    return 0;
}

static void parse_items(struct parser *parser, const char *text);

static int add_group(struct parser *parser, const char *text, struct error *error)
{
    const char *close = strchr(text, '}');
    if (!close)
        return FAIL(error, -EINVAL, "its '{' is not closed");

    AUTO_FREE char *members = must_strndup(text + 1, (size_t)(close - text) - 1);
    if (strchr(members, '{'))
        return FAIL(error, -EINVAL, "a group cannot hold another");
    if (close[1] && close[1] != ':')
        return FAIL(error, -EINVAL, "only modifiers such as :u may follow its '}'");
    int r = close[1] ? parse_modifiers(close + 1, &parser->modifiers, error) : 0;

    /* The place of its first member is a number that no other group has. */
    parser->group = (uint8_t)(parser->list->count + 1);
    if (r == 0)
        parse_items(parser, members);
    parser->group = 0;
    parser->modifiers = 0;
    return r;
}

/* Up to the next separator outside {...} and /.../. A brace or a slash that is not closed shelters nothing.
 */
static size_t item_length(const char *text)
{
    const char *at = text;
    for (; *at && !strchr(separators, *at); at++)
        if (*at == '{' || *at == '/')
            at = strchr(at + 1, *at == '{' ? '}' : '/') ?: at;
    return (size_t)(at - text);
}

static void parse_items(struct parser *parser, const char *text)
{
    while (*(text += strspn(text, separators))) {
        if (parser->items++ >= EVENT_ITEMS_MAX) {
            warnings_add(parser->warnings, "all after the first %d items of the list of events is ignored",
                         EVENT_ITEMS_MAX);
            return;
        }
        size_t length = item_length(text);
        AUTO_FREE char *item = must_strndup(text, length);
        struct error error;
        if ((item[0] == '{' ? add_group(parser, item, &error) : add_event(parser, item, &error)) < 0) {
            parser->failures++;
            warnings_add(parser->warnings, "the event '%.*s' is ignored: %s", EVENT_NAME_MAX, item,
                         error.text);
        }
        text += length;
    }
}

void event_list_parse(const char *text, struct event_list *list, struct warnings *warnings)
{
    event_list_parse_in(event_catalog_of_host(), NULL, text, list, warnings);
}

void event_list_parse_in(struct event_catalog *catalog, const struct event_policy *policy, const char *text,
                         struct event_list *list, struct warnings *warnings)
{
    parse_items(&(struct parser){ .catalog = catalog, .policy = policy, .list = list, .warnings = warnings },
                text);
}
