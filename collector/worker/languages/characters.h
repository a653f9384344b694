/* From a runtime's strings to UTF-8. */
#pragma once

#include "lib/base/buffer.h"

/* `width` is of a character: 1 for Latin-1, 2 for UTF-16 or 4. With any other it adds nothing. */
void characters_add(struct buffer *out, const void *bytes, size_t size, size_t width);
