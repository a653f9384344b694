/*
 * Finds and changes values within a JSON text, and leaves every other byte as it is. Writing a parsed tree
 * again would respell numbers and escapes. Check a text with json_text_root before anything else.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/text/json_input.h"

/* A value, as offsets into the text. They are void once the text has changed. */
struct json_place {
    size_t item_start; /* of its key within an object, else the same as `start` */
    size_t start;
    size_t end;
};

/* Checks that the text is one object in strict JSON, and finds it. */
int json_text_root(const char *text, struct json_place *ret, struct error *error);

/* Steps to the next item of an object or an array. `item` starts zeroed. */
bool json_text_next(const char *text, struct json_place container, struct json_place *item);

/* How many items the object or array has. 0 for any other value. */
size_t json_text_count(const char *text, struct json_place container);

/* How many members of the object have this key. Finds the last of them. */
size_t json_text_member(const char *text, struct json_place object, const char *key, struct json_place *ret);

/* The value as a tree to put. */
json_object *json_text_value(const char *text, struct json_place place);

/* The white space before an item, to free. */
char *json_text_space_before(const char *text, struct json_place item);

void json_text_replace(struct buffer *text, struct json_place place, const char *value);

/* Adds a last item, spaced like the one before it. json_text_remove undoes that exactly. */
void json_text_append(struct buffer *text, struct json_place container, const char *item);
void json_text_remove(struct buffer *text, struct json_place container, struct json_place item);
