/* Base64 of RFC 4648, with padding and without line breaks. */
#pragma once

#include "lib/base/buffer.h"

void base64_add(struct buffer *out, const void *bytes, size_t size);

/* Adds the bytes that `text` stands for, or gives -EINVAL and adds nothing. */
int base64_decode(struct buffer *out, const char *text, size_t length);
