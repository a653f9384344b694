#include "lib/profile/gzip.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW (MAX_WBITS + 16)
#define MEMORY_LEVEL 8
#define STEP (64 * KIB)

static int step(z_stream *stream, int (*work)(z_stream *, int), int flush, struct buffer *out)
{
    stream->next_out = (Bytef *)buffer_reserve(out, STEP);
    stream->avail_out = STEP;
    int status = work(stream, flush);
    buffer_commit(out, STEP - stream->avail_out);
    return status;
}

void gzip_compress(const void *bytes, size_t size, struct buffer *out)
{
    /* The fastest level, as the worker takes no samples meanwhile. */
    z_stream stream = { .next_in = bytes, .avail_in = (uInt)size };
    if (size > UINT_MAX || deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                                        Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    while (step(&stream, deflate, Z_FINISH, out) == Z_OK)
        continue;
    deflateEnd(&stream);
}

int gzip_expand(const void *bytes, size_t size, size_t limit, struct buffer *out)
{
    if (size > UINT_MAX)
        return -EFBIG;
    z_stream stream = { .next_in = bytes, .avail_in = (uInt)size };
    if (inflateInit2(&stream, GZIP_WINDOW) != Z_OK)
        abort();

    int status = Z_OK;
    while (status == Z_OK && stream.total_out <= limit)
        status = step(&stream, inflate, Z_NO_FLUSH, out);
    inflateEnd(&stream);
    if (stream.total_out > limit)
        return -EFBIG;
    return status == Z_STREAM_END && stream.avail_in == 0 ? 0 : -EBADMSG;
}
