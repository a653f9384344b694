#include "lib/bundle/json_text.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#define SPACE " \t\r\n"

static size_t skip_space(const char *text, size_t at)
{
    return at + strspn(text + at, SPACE);
}

static size_t back_over_space(const char *text, size_t at)
{
    while (at > 0 && strchr(SPACE, text[at - 1]))
        at--;
    return at;
}

/* Parses the value at `start`, which ends by `limit`, and gives the offset at which json-c stopped. */
static size_t parse_at(const char *text, size_t start, size_t limit, json_object **ret,
                       enum json_tokener_error *ret_status)
{
    struct json_tokener *tokener = json_tokener_new_ex(JSON_DEPTH_MAX);
    if (!tokener)
        abort();
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_ALLOW_TRAILING_CHARS);

    /* With the byte that follows, or a number would not be known to have ended. */
    *ret = json_tokener_parse_ex(tokener, text + start, (int)(limit + 1 - start));
    *ret_status = json_tokener_get_error(tokener);
    size_t end = start + json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    return MIN(end, limit);
}

/* In a text that has been checked. */
static size_t value_end(const char *text, size_t at)
{
    if (!strchr("{[\"", text[at]))
        return at + strcspn(text + at, SPACE ",]}");

    size_t depth = 0;
    bool in_string = false;
    do {
        char character = text[at++];
        if (in_string && character == '\\')
            at++;
        else if (character == '"')
            in_string = !in_string;
        else if (!in_string && (character == '{' || character == '['))
            depth++;
        else if (!in_string && (character == '}' || character == ']'))
            depth--;
    } while (in_string || depth > 0);
    return at;
}

/* Even when it is strict, json-c takes a key in single quotes. Gives the offset of the first, or `end`. */
static size_t find_single_quote(const char *text, size_t at, size_t end)
{
    while (at < end && text[at] != '\'')
        at = text[at] == '"' ? value_end(text, at) : at + 1;
    return at;
}

static int malformed(const char *text, size_t at, const char *reason, struct error *error)
{
    size_t line = 1;
    for (size_t i = 0; i < at; i++)
        line += text[i] == '\n';
    return FAIL(error, -EBADMSG, "malformed JSON in line %zu: %s", line, reason);
}

int json_text_root(const char *text, struct json_place *ret, struct error *error)
{
    size_t length = strlen(text), start = skip_space(text, 0);
    if (start == length)
        return FAIL(error, -EBADMSG, "it is empty, where JSON was expected");

    AUTO_JSON json_object *value = NULL;
    enum json_tokener_error status;
    size_t end = parse_at(text, start, length, &value, &status);
    if (status == json_tokener_error_parse_unexpected)
        return malformed(text, end, "unexpected character, such as a comment or a trailing comma", error);
    if (status != json_tokener_success)
        return malformed(text, end, json_tokener_error_desc(status), error);
    if (skip_space(text, end) != length)
        return malformed(text, end, "text follows the value", error);
    if (!json_object_is_type(value, json_type_object))
        return FAIL(error, -EBADMSG, "it is not a JSON object");
    size_t quote = find_single_quote(text, start, end);
    if (quote < end)
        return malformed(text, quote, "strings take double quotes", error);

    *ret = (struct json_place){ start, start, back_over_space(text, end) };
    return 0;
}

bool json_text_next(const char *text, struct json_place container, struct json_place *item)
{
    char opening = text[container.start];
    if (opening != '{' && opening != '[')
        return false;

    /* Past the opening bracket, the comma or the closing bracket. */
    size_t at = skip_space(text, (item->end ? skip_space(text, item->end) : container.start) + 1);
    if (at + 1 >= container.end)
        return false;

    item->item_start = at;
    item->start = opening == '{' ? skip_space(text, skip_space(text, value_end(text, at)) + 1) : at;
    item->end = value_end(text, item->start);
    return true;
}

size_t json_text_count(const char *text, struct json_place container)
{
    size_t count = 0;
    for (struct json_place item = { 0 }; json_text_next(text, container, &item);)
        count++;
    return count;
}

json_object *json_text_value(const char *text, struct json_place place)
{
    json_object *value;
    enum json_tokener_error status;
    parse_at(text, place.start, place.end, &value, &status);
    return value;
}

size_t json_text_member(const char *text, struct json_place object, const char *key, struct json_place *ret)
{
    size_t count = 0;
    if (text[object.start] != '{')
        return 0;

    for (struct json_place item = { 0 }; json_text_next(text, object, &item);) {
        AUTO_JSON json_object *name =
            json_text_value(text, (struct json_place){ .start = item.item_start, .end = item.start });
        if (name && (size_t)json_object_get_string_len(name) == strlen(key) &&
            text_equal(json_object_get_string(name), key)) {
            *ret = item;
            count++;
        }
    }
    return count;
}

char *json_text_space_before(const char *text, struct json_place item)
{
    size_t start = back_over_space(text, item.item_start);
    return must_strndup(text + start, item.item_start - start);
}

static void splice_text(struct buffer *text, size_t start, size_t end, const char *replacement)
{
    AUTO_FREE char *rest = must_strdup(text->data + end);
    buffer_truncate(text, start);
    buffer_add_text(text, replacement);
    buffer_add_text(text, rest);
}

void json_text_replace(struct buffer *text, struct json_place place, const char *value)
{
    splice_text(text, place.start, place.end, value);
}

void json_text_append(struct buffer *text, struct json_place container, const char *item)
{
    struct json_place last = { 0 };
    while (json_text_next(text->data, container, &last))
        continue;

    if (last.end == 0) {
        splice_text(text, container.start + 1, container.start + 1, item);
        return;
    }
    AUTO_FREE char *space = json_text_space_before(text->data, last);
    AUTO_FREE char *addition = must_format(",%s%s", space, item);
    splice_text(text, last.end, last.end, addition);
}

void json_text_remove(struct buffer *text, struct json_place container, struct json_place item)
{
    size_t before = back_over_space(text->data, item.item_start) - 1;
    struct json_place next = item;

    if (text->data[before] == ',')
        splice_text(text, back_over_space(text->data, before), item.end, "");
    else if (json_text_next(text->data, container, &next))
        splice_text(text, item.item_start, next.item_start, "");
    else
        splice_text(text, item.item_start, item.end, "");
}
