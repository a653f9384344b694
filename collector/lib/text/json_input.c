#include "lib/text/json_input.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <limits.h>

static const char byte_order_mark[] = "\xef\xbb\xbf";

static bool only_space(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!text[i] || !strchr(" \t\r\n", text[i]))
            return false;
    return true;
}

int json_parse(const char *text, size_t length, json_type expected, json_object **ret, struct error *error)
{
    size_t start = strlen(byte_order_mark);
    if (length < start || memcmp(text, byte_order_mark, start) != 0)
        start = 0;
    if (length == start || only_space(text + start, length - start))
        return FAIL(error, -EBADMSG, "it is empty, where JSON was expected");
    if (length > INT_MAX)
        return FAIL(error, -EFBIG, "it is too large to parse");

    struct json_tokener *tokener = json_tokener_new_ex(JSON_DEPTH_MAX);
    if (!tokener)
        return FAIL(error, -ENOMEM, "%m");
    json_object *value = json_tokener_parse_ex(tokener, text + start, (int)(length - start));
    enum json_tokener_error status = json_tokener_get_error(tokener);
    size_t end = start + json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);

    int r = 0;
    if (status == json_tokener_continue)
        r = FAIL(error, -EBADMSG, "the JSON is cut short");
    else if (status != json_tokener_success)
        r = FAIL(error, -EBADMSG, "malformed JSON at byte %zu: %s", end, json_tokener_error_desc(status));
    else if (!only_space(text + end, length - end))
        r = FAIL(error, -EBADMSG, "malformed JSON at byte %zu: text follows the value", end);
    else if (!json_object_is_type(value, expected))
        r = FAIL(error, -EBADMSG, "it is not a JSON %s", json_type_to_name(expected));

    if (r < 0)
        json_object_put(value);
    else
        *ret = value;
    return r;
}

int json_parse_file(int directory_fd, const char *path, size_t limit, json_type expected, json_object **ret,
                    struct error *error)
{
    AUTO_BUFFER struct buffer contents = { 0 };
    int r = file_read_at(directory_fd, path, limit, &contents);
    if (r < 0)
        return file_explain(r, path, limit, error);

    r = json_parse(buffer_text(&contents), contents.length, expected, ret, error);
    if (r < 0)
        error_prefix(error, "%s", path);
    return r;
}

json_object *json_member(json_object *object, const char *key, json_type type)
{
    json_object *member;
    return json_object_object_get_ex(object, key, &member) && json_object_is_type(member, type) ? member
                                                                                                : NULL;
}

const char *json_string(json_object *object, const char *key)
{
    return json_object_get_string(json_member(object, key, json_type_string));
}

bool json_boolean(json_object *object, const char *key)
{
    return json_object_get_boolean(json_member(object, key, json_type_boolean));
}

bool json_unsigned(json_object *object, const char *key, uint64_t *ret)
{
    json_object *member = json_member(object, key, json_type_int);
    if (!member || json_object_get_int64(member) < 0)
        return false;
    *ret = json_object_get_uint64(member);
    return true;
}

bool json_number(json_object *object, const char *key, double *ret)
{
    json_object *member =
        json_member(object, key, json_type_double) ?: json_member(object, key, json_type_int);
    if (member)
        *ret = json_object_get_double(member);
    return member;
}

bool json_time(json_object *object, const char *key, uint64_t *ret)
{
    double seconds;
    if (!json_number(object, key, &seconds) || !(seconds >= 0 && seconds < clock_seconds(INT64_MAX) - 1))
        return false;
    *ret = clock_from_seconds(seconds);
    return true;
}

size_t json_length(json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}
