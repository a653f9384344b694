#include "lib/bundle/bundle_hooks.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/bundle/json_text.h"
#include "lib/text/json_output.h"

/*
 * A list or a "hooks" that loses its last entry goes too. Where one stood empty before the entry came, the
 * entry records its text in one of these members, which runtimes must pass over.
 */
#define HOOKS_BEFORE "ociperfHooksBefore"
#define LIST_BEFORE "ociperfListBefore"

/* In the order of removal, which is the reverse of adding. */
static const char *const stages[] = { "poststop", "createRuntime", "prestart" };

struct places {
    struct json_place root, hooks, list;
    bool has_hooks, has_list;
};

static int find_container(const char *text, struct json_place object, const char *key, char opening,
                          struct json_place *ret, struct error *error)
{
    size_t count = json_text_member(text, object, key, ret);
    if (count > 1)
        return FAIL(error, -EBADMSG, "\"%s\" stands twice, which runtimes read differently: keep one", key);
    if (count == 1 && text[ret->start] != opening && !text_after(text + ret->start, "null"))
        return FAIL(error, -EBADMSG, "\"%s\" must be %s", key, opening == '{' ? "an object" : "an array");
    return (int)count;
}

static int locate(const char *text, const char *stage, struct places *ret, struct error *error)
{
    struct places places = { 0 };
    int r = json_text_root(text, &places.root, error);
    if (r >= 0)
        r = find_container(text, places.root, "hooks", '{', &places.hooks, error);
    places.has_hooks = r > 0;
    if (r > 0)
        r = find_container(text, places.hooks, stage, '[', &places.list, error);
    places.has_list = r > 0;
    if (r >= 0)
        *ret = places;
    return MIN(r, 0);
}

static bool is_ours(json_object *entry)
{
    const char *path = json_string(entry, "path");
    return path && text_equal(basename(path), HOOK_PROGRAM);
}

/* What an entry recorded, if that is what it can have been: null, or `brackets` with only space in them. */
static const char *text_before(json_object *entry, const char *key, const char *brackets)
{
    const char *text = json_string(entry, key);
    if (!text || text_equal(text, "null"))
        return text;
    return text[0] == brackets[0] && text_equal(text + 1 + strspn(text + 1, " \t\r\n"), brackets + 1) ? text
                                                                                                      : NULL;
}

static void remove_entry(struct buffer *config, const struct places *places, struct json_place place,
                         json_object *entry)
{
    const char *list_before = text_before(entry, LIST_BEFORE, "[]");
    const char *hooks_before = text_before(entry, HOOKS_BEFORE, "{}");

    if (json_text_count(config->data, places->list) > 1)
        json_text_remove(config, places->list, place);
    else if (list_before)
        json_text_replace(config, places->list, list_before);
    else if (json_text_count(config->data, places->hooks) > 1)
        json_text_remove(config, places->hooks, places->list);
    else if (hooks_before)
        json_text_replace(config, places->hooks, hooks_before);
    else
        json_text_remove(config, places->root, places->hooks);
}

/* 1 if it removed an entry, 0 if the stage has none of ours. */
static int remove_one(struct buffer *config, const char *stage, struct error *error)
{
    struct places places;
    int r = locate(buffer_text(config), stage, &places, error);
    if (r < 0 || !places.has_list)
        return r;

    for (struct json_place item = { 0 }; json_text_next(config->data, places.list, &item);) {
        AUTO_JSON json_object *entry = json_text_value(config->data, item);
        if (is_ours(entry)) {
            remove_entry(config, &places, item, entry);
            return 1;
        }
    }
    return 0;
}

static void record_before(struct buffer *out, const char *key, const char *text, struct json_place place)
{
    AUTO_BUFFER struct buffer quoted = { 0 };
    json_put_bytes(&quoted, NULL, text + place.start, place.end - place.start);
    buffer_add_format(out, ", \"%s\": %s", key, quoted.data);
}

/* A "hooks" object of one member, indented as the file is. */
static char *new_hooks(const char *text, struct json_place root, const char *member)
{
    struct json_place first = { 0 };
    AUTO_FREE char *space = json_text_next(text, root, &first) ? json_text_space_before(text, first) : NULL;
    const char *newline = space ? strrchr(space, '\n') : NULL;

    return newline ? must_format("{%s%s%s%s}", space, newline + 1, member, space)
                   : must_format("{%s}", member);
}

static int add_stage(struct buffer *config, const char *stage, const struct hook_entry *entry,
                     struct error *error)
{
    struct places places;
    int r = locate(buffer_text(config), stage, &places, error);
    if (r < 0)
        return r;
    bool list_is_empty = places.has_list && json_text_count(config->data, places.list) == 0;
    bool hooks_are_empty = places.has_hooks && json_text_count(config->data, places.hooks) == 0;

    AUTO_BUFFER struct buffer item = { 0 };
    buffer_add_char(&item, '{');
    hook_entry_put(entry, stage, ", ", &item);
    if (list_is_empty)
        record_before(&item, LIST_BEFORE, config->data, places.list);
    if (hooks_are_empty)
        record_before(&item, HOOKS_BEFORE, config->data, places.hooks);
    buffer_add_char(&item, '}');

    AUTO_FREE char *list = must_format("[%s]", item.data);
    AUTO_FREE char *list_member = must_format("\"%s\": %s", stage, list);
    AUTO_FREE char *hooks = new_hooks(config->data, places.root, list_member);
    AUTO_FREE char *hooks_member = must_format("\"hooks\": %s", hooks);

    if (list_is_empty)
        json_text_replace(config, places.list, list);
    else if (places.has_list)
        json_text_append(config, places.list, item.data);
    else if (hooks_are_empty)
        json_text_replace(config, places.hooks, hooks);
    else if (places.has_hooks)
        json_text_append(config, places.hooks, list_member);
    else
        json_text_append(config, places.root, hooks_member);
    return 0;
}

int bundle_hooks_set(struct buffer *config, const struct hook_entry *entry, struct error *error)
{
    if (strlen(buffer_text(config)) != config->length || text_after(buffer_text(config), "\xef\xbb\xbf"))
        return FAIL(error, -EBADMSG,
                    "it has NUL bytes or a byte order mark, which runtimes reject: save it as plain UTF-8");

    int r = 0;
    for (size_t i = 0; i < ARRAY_SIZE(stages) && r == 0; i++) {
        do
            r = remove_one(config, stages[i], error);
        while (r > 0);
    }
    if (r == 0 && entry)
        r = add_stage(config, "prestart", entry, error);
    if (r == 0 && entry)
        r = add_stage(config, "poststop", entry, error);
    return r;
}
