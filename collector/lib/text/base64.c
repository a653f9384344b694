#include "lib/text/base64.h"

#include <errno.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_add(struct buffer *out, const void *bytes, size_t size)
{
    const uint8_t *in = bytes;
    size_t length = (size + 2) / 3 * 4;
    char *to = buffer_reserve(out, length);

    for (size_t i = 0; i < size; i += 3, to += 4) {
        size_t count = MIN(size - i, 3);
        uint32_t group = 0;
        for (size_t j = 0; j < count; j++)
            group |= (uint32_t)in[i + j] << (16 - 8 * j);
        memset(to, '=', 4);
        for (size_t j = 0; j <= count; j++)
            to[j] = digits[(group >> (18 - 6 * j)) & 63];
    }
    buffer_commit(out, length);
}

int base64_decode(struct buffer *out, const char *text, size_t length)
{
    if (length % 4 != 0)
        return -EINVAL;
    for (int padding = 0; padding < 2 && length > 0 && text[length - 1] == '='; padding++)
        length--;

    uint8_t *to = (uint8_t *)buffer_reserve(out, length);
    size_t size = 0;
    uint32_t pending = 0, bits = 0;
    for (size_t i = 0; i < length; i++) {
        const char *digit = text[i] ? strchr(digits, text[i]) : NULL;
        if (!digit) {
            buffer_commit(out, 0);
            return -EINVAL;
        }
        pending = pending << 6 | (uint32_t)(digit - digits);
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            to[size++] = (uint8_t)(pending >> bits);
        }
    }
    buffer_commit(out, size);
    return 0;
}
