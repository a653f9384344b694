#include "worker/languages/characters.h"

#include "lib/base/cursor.h"

#define REPLACEMENT 0xfffd
#define CHARACTER_MAX 0x10ffff

#define HIGH_SURROGATES 0xd800
#define LOW_SURROGATES 0xdc00
#define SURROGATES 0x400 /* of each sort */

static void add_character(struct buffer *out, uint64_t character)
{
    if (character == 0 || character > CHARACTER_MAX || character - HIGH_SURROGATES < 2UL * SURROGATES)
        character = REPLACEMENT;
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    buffer_add_char(out, (char)((more > 0 ? 0xff80U >> more : 0) | character >> 6 * more));
    while (more-- > 0)
        buffer_add_char(out, (char)(0x80 | (character >> 6 * more & 0x3f)));
}

void characters_add(struct buffer *out, const void *bytes, size_t size, size_t width)
{
    struct cursor text = cursor_make(bytes, width == 1 || width == 2 || width == 4 ? size : 0);
    while (text.left > 0 && text.left >= width) {
        uint64_t character = cursor_unsigned(&text, width);
        struct cursor after = text;
        uint64_t low = cursor_unsigned(&after, width) - LOW_SURROGATES;
        if (character - HIGH_SURROGATES < SURROGATES && low < SURROGATES) {
            character = 0x10000 + (character - HIGH_SURROGATES) * SURROGATES + low;
            text = after;
        }
        add_character(out, character);
    }
}
