#include "worker/names/lines.h"

#include "lib/base/macros.h"

#include <string.h>

void lines_add(struct lines *lines, const char *bytes, size_t length, line_handler *handle, void *userdata)
{
    while (length > 0) {
        const char *end = memchr(bytes, '\n', length);
        size_t piece = end ? (size_t)(end - bytes) : length;
        size_t taken = MIN(piece, sizeof lines->text - 1 - lines->length);
        memcpy(lines->text + lines->length, bytes, taken);
        lines->length += taken;
        if (!end)
            return;

        if (lines->length > 0 && lines->text[lines->length - 1] == '\r')
            lines->length--;
        lines->text[lines->length] = '\0';
        lines->length = 0;
        handle(lines->text, userdata);
        bytes = end + 1;
        length -= piece + 1;
    }
}

static int hex_digit(char character)
{
    if (character >= '0' && character <= '9')
        return character - '0';
    int letter = character | 0x20;
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

bool line_read_hex(const char **at, uint64_t *ret)
{
    const char *first = *at;
    if (first[0] == '0' && (first[1] == 'x' || first[1] == 'X'))
        first += 2;

    const char *next = first;
    uint64_t number = 0;
    for (int digit; (digit = hex_digit(*next)) >= 0; next++) {
        if (number > UINT64_MAX >> 4)
            return false;
        number = number << 4 | (uint64_t)digit;
    }
    size_t blanks = strspn(next, " \t");
    *at = next + blanks;
    *ret = number;
    return next > first && blanks > 0;
}
