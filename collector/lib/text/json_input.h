/* Reading JSON that others wrote, with json-c. */
#pragma once

#include "lib/base/error.h"

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>

#define JSON_DEPTH_MAX 32

static inline void cleanup_json(json_object **object)
{
    json_object_put(*object);
}
#define AUTO_JSON __attribute__((cleanup(cleanup_json)))

/* Parses exactly one value, which must be of the `expected` type. */
int json_parse(const char *text, size_t length, json_type expected, json_object **ret, struct error *error);

/* The same for a file of at most `limit` bytes. The error names the file. */
int json_parse_file(int directory_fd, const char *path, size_t limit, json_type expected, json_object **ret,
                    struct error *error);

/* These take a NULL `object`, and treat a member of another type as an absent one. */
json_object *json_member(json_object *object, const char *key, json_type type);
const char *json_string(json_object *object, const char *key);
bool json_boolean(json_object *object, const char *key);
bool json_unsigned(json_object *object, const char *key, uint64_t *ret);
bool json_number(json_object *object, const char *key, double *ret);

/* Seconds, as nanoseconds to the microsecond. False below 0, and past what 63 bits hold. */
bool json_time(json_object *object, const char *key, uint64_t *ret);

/* 0 for what is not an array. */
size_t json_length(json_object *array);
