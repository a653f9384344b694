#include "lib/base/utf8.h"

#include "lib/base/macros.h"

#include <stdio.h>
#include <string.h>

size_t text_decode(const char *bytes, size_t length, uint32_t *ret_character)
{
    static const uint32_t least_for_size[] = { 0, 0, 0x80, 0x800, 0x10000 };
    const unsigned char *at = (const unsigned char *)bytes;

    if (length == 0)
        return 0;
    if (at[0] < 0x80) {
        *ret_character = at[0];
        return 1;
    }

    size_t size = at[0] >= 0xf8 ? 0 : at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : at[0] >= 0xc0 ? 2 : 0;
    if (size == 0 || size > length)
        return 0;
    uint32_t character = at[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        character = character << 6 | (at[i] & 0x3f);
    }
    if (character < least_for_size[size] || character > 0x10ffff ||
        (character >= 0xd800 && character <= 0xdfff))
        return 0;
    *ret_character = character;
    return size;
}

bool text_is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0) || character == 0x061c ||
           character == 0x200e || character == 0x200f || (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

char *text_printable(char *out, size_t size, const char *text)
{
    static const char ellipsis[] = "...";
    size_t length = strlen(text), used = 0, last_cut = 0;

    for (size_t i = 0; i < length;) {
        char piece[12];
        uint32_t character = 0;
        size_t taken = text_decode(text + i, length - i, &character);
        size_t piece_length = taken;

        if (taken > 0 && !text_is_control(character))
            memcpy(piece, text + i, taken);
        else if (taken <= 1)
            piece_length = (size_t)snprintf(piece, sizeof piece, "\\x%02x", (unsigned char)text[i]);
        else
            piece_length = (size_t)snprintf(piece, sizeof piece, "\\u%04x", character);

        if (used + piece_length >= size) {
            memcpy(out + last_cut, ellipsis, sizeof ellipsis);
            return out;
        }
        memcpy(out + used, piece, piece_length);
        used += piece_length;
        if (used + sizeof ellipsis <= size)
            last_cut = used;
        i += MAX(taken, 1);
    }
    out[used] = '\0';
    return out;
}
