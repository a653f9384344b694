/* The io.ociperf.* annotations. They may come from an image, so they are not trusted. */
#pragma once

#include "lib/model/registration.h"
#include "lib/text/json_input.h"

#define NAME_SETTING "max-name-size"

/* Applies those of an object, which may be NULL. One that cannot be used costs a warning, and nothing else.
 */
void annotations_apply(json_object *annotations, struct registration *registration);

/* A copy of a JSON string in valid UTF-8, cut to `limit` bytes with a warning that names `what`, and the
 * `setting` of the limit unless that is NULL. */
char *limited_text(json_object *string, size_t limit, const char *what, const char *setting,
                   struct warnings *warnings);
