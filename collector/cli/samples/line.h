/* The items of a stream of samples (schema/sample.schema.json), in the manner of perf script. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/text/json_input.h"

/* Adds one line, or none for a type that it does not know. */
void sample_line_add(json_object *item, struct buffer *out);
