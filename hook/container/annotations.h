/* Passing a container's io.ociperf.* annotations on. The collector alone knows what they mean. */
#pragma once

#include "lib/text/json_input.h"
#include "lib/text/warnings.h"

/* Writes the member "annotations". Those that do not fit in PROTOCOL_ANNOTATIONS_MAX cost a warning. */
void annotations_put_json(json_object *annotations, struct buffer *out, struct warnings *warnings);

/* `name` is what follows "io.ociperf.". */
bool annotations_have(json_object *annotations, const char *name);
