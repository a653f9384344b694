#pragma once

#include "lib/base/buffer.h"

void gzip_compress(const void *bytes, size_t size, struct buffer *out);

/* -EBADMSG unless the bytes are exactly one whole stream; -EFBIG if it holds more than `limit` bytes. */
int gzip_expand(const void *bytes, size_t size, size_t limit, struct buffer *out);
