/*
 * Streams JSON into a buffer: a json-c tree of 1,000 runs alone would take 3 ms and 6.5 MB. `key` names the
 * member within an object, and is NULL elsewhere. Commas follow from what the buffer ends in, so there is no
 * other state.
 */
#pragma once

#include "lib/base/buffer.h"

#include <stdbool.h>

void json_open_object(struct buffer *out, const char *key);
void json_close_object(struct buffer *out);
void json_open_array(struct buffer *out, const char *key);
void json_close_array(struct buffer *out);

/* Closes the outermost object and ends its line. */
void json_close_line(struct buffer *out);

/* NULL gives null. Invalid UTF-8 becomes U+FFFD, and what a terminal would act on is escaped. */
void json_put_string(struct buffer *out, const char *key, const char *text);
void json_put_bytes(struct buffer *out, const char *key, const char *bytes, size_t length);

void json_put_unsigned(struct buffer *out, const char *key, uint64_t number);
void json_put_boolean(struct buffer *out, const char *key, bool value);
void json_put_null(struct buffer *out, const char *key);

/* number / 10^decimals, exactly. */
void json_put_fixed(struct buffer *out, const char *key, uint64_t number, unsigned decimals);
void json_put_seconds(struct buffer *out, const char *key, uint64_t nanoseconds);

/* A value that is JSON already. */
void json_put_raw(struct buffer *out, const char *key, const char *json);
