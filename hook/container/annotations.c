#include "container/annotations.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"
#include "lib/text/json_output.h"

#include <strings.h>

/* A larger setting waits its turn like the others, or it could crowd them all out. */
#define PREFERRED_SIZE_MAX (4 * KIB)

#define REPLACEMENT_CHARACTER_SIZE 3

static const char *const well_known[] = { "enable", "events", "name", "image", "profile", "frequency" };

struct annotation {
    const char *key;
    const char *value;
    size_t value_length;
    size_t size;
    bool preferred;
};

/* What follows our prefix, in any letter case; NULL for another's annotation. */
static const char *own_name(const char *key)
{
    size_t length = strlen(PROTOCOL_ANNOTATION_PREFIX);
    return strncasecmp(key, PROTOCOL_ANNOTATION_PREFIX, length) == 0 ? key + length : NULL;
}

bool annotations_have(json_object *annotations, const char *name)
{
    if (!annotations)
        return false;
    json_object_object_foreach(annotations, key, value) {
        const char *own = own_name(key);
        if (own && strcasecmp(own, name) == 0 && json_object_is_type(value, json_type_string))
            return true;
    }
    return false;
}

/* As the collector will find it, with U+FFFD for each invalid byte. */
static size_t size_received(const char *bytes, size_t length)
{
    size_t size = 0;
    for (size_t at = 0; at < length;) {
        uint32_t character;
        size_t step = text_decode(bytes + at, length - at, &character);
        size += step > 0 && character != 0 ? step : REPLACEMENT_CHARACTER_SIZE;
        at += MAX(step, 1);
    }
    return size;
}

static struct annotation measure(const char *key, const char *name, json_object *value)
{
    struct annotation annotation = { .key = key,
                                     .value = json_object_get_string(value),
                                     .value_length = (size_t)json_object_get_string_len(value) };
    annotation.size =
        size_received(key, strlen(key)) + size_received(annotation.value, annotation.value_length);
    for (size_t i = 0; i < ARRAY_SIZE(well_known); i++)
        if (strcasecmp(name, well_known[i]) == 0)
            annotation.preferred = annotation.size <= PREFERRED_SIZE_MAX;
    return annotation;
}

static int compare(const void *left, const void *right)
{
    const struct annotation *a = left;
    const struct annotation *b = right;
    if (a->preferred != b->preferred)
        return a->preferred ? -1 : 1;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return strcmp(a->key, b->key);
}

void annotations_put_json(json_object *annotations, struct buffer *out, struct warnings *warnings)
{
    if (!annotations)
        return;

    AUTO_FREE struct annotation *ours = NULL;
    size_t count = 0;
    json_object_object_foreach(annotations, key, value) {
        const char *name = own_name(key);
        if (!name)
            continue;
        if (json_object_is_type(value, json_type_string))
            *ARRAY_APPEND(ours, count) = measure(key, name, value);
        else
            warnings_add(warnings, "the annotation %.80s is ignored: its value must be a string", key);
    }
    if (!ours)
        return;
    qsort(ours, count, sizeof *ours, compare);

    size_t sent = 0;
    json_open_object(out, "annotations");
    for (size_t room = PROTOCOL_ANNOTATIONS_MAX; sent < count && ours[sent].size <= room; sent++) {
        json_put_bytes(out, ours[sent].key, ours[sent].value, ours[sent].value_length);
        room -= ours[sent].size;
    }
    json_close_object(out);

    if (sent + 1 == count)
        warnings_add(warnings, "the annotation %.80s is ignored: ociperf's may take %zu bytes in all",
                     ours[sent].key, PROTOCOL_ANNOTATIONS_MAX);
    else if (sent < count)
        warnings_add(warnings,
                     "the annotation %.80s and %zu more are ignored: ociperf's may take %zu bytes in all",
                     ours[sent].key, count - sent - 1, PROTOCOL_ANNOTATIONS_MAX);
}
