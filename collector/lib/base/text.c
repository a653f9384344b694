#include "lib/base/text.h"

#include "lib/base/memory.h"

#include <ctype.h>

static const char replacement_character[] = "\xef\xbf\xbd";
static const char no_break_space[] = "\xc2\xa0";

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text) || text_after(text, no_break_space))
        text += isspace((unsigned char)*text) ? 1 : 2;

    for (size_t length = strlen(text);; text[length] = '\0') {
        if (length >= 1 && isspace((unsigned char)text[length - 1]))
            length -= 1;
        else if (length >= 2 && text_equal(text + length - 2, no_break_space))
            length -= 2;
        else
            return text;
    }
}

char *text_valid_copy(const char *bytes, size_t length, size_t limit)
{
    char *copy = must_calloc(MIN(length * strlen(replacement_character), limit) + 1, 1);
    size_t used = 0;

    for (size_t i = 0; i < length;) {
        uint32_t character;
        size_t size = text_decode(bytes + i, length - i, &character);
        bool valid = size > 0 && character != 0;
        size_t piece = valid ? size : strlen(replacement_character);
        if (used + piece > limit)
            break;
        memcpy(copy + used, valid ? bytes + i : replacement_character, piece);
        used += piece;
        i += valid ? size : 1;
    }
    return must_realloc(copy, used + 1, 1);
}

char *text_printable_copy(const char *text)
{
    size_t size = strlen(text) * strlen("\\xNN") + 16;
    char *room = text_printable(must_calloc(size, 1), size, text);
    return must_realloc(room, strlen(room) + 1, 1);
}
