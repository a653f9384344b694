#include "lib/text/config_text.h"

#include "lib/base/text.h"

#include <ctype.h>

/* Editors that curl quotes are common enough. */
static const char *const quotes[][2] = { { "\"", "\"" }, { "'", "'" }, { "“", "”" }, { "‘", "’" } };

static int unquote(char *text, char **ret, struct error *error)
{
    for (size_t i = 0; i < ARRAY_SIZE(quotes); i++) {
        if (!text_after(text, quotes[i][0]))
            continue;
        char *inside = text + strlen(quotes[i][0]);
        char *end = strstr(inside, quotes[i][1]);
        if (!end)
            return FAIL(error, -EINVAL, "the quote is not closed: end the value with %s", quotes[i][1]);
        const char *rest = text_trim(end + strlen(quotes[i][1]));
        if (*rest && *rest != '#')
            return FAIL(error, -EINVAL, "'%.40s' follows the closing quote: put it inside, or after a #",
                        rest);
        *end = '\0';
        *ret = inside;
        return 0;
    }

    for (char *at = text; *at; at++) {
        if (*at == '#' && (at == text || isspace((unsigned char)at[-1]))) {
            *at = '\0';
            break;
        }
        /* To some it starts a comment, but it also separates events, and may be part of a path. */
        if (*at == ';' && (at == text || isspace((unsigned char)at[-1])))
            return FAIL(error, -EINVAL, "'%.40s' is unclear: start a comment with #, or quote the value", at);
    }
    *ret = text_trim(text);
    return 0;
}

char *config_text_start(char *text)
{
    return text + (text_after(text, "\xef\xbb\xbf") ? 3 : 0);
}

char *config_text_line(char **rest)
{
    char *line = *rest;
    if (!*line)
        return NULL;
    char *end = line + strcspn(line, "\r\n");
    *rest = end + (text_after(end, "\r\n") ? 2 : *end ? 1 : 0);
    *end = '\0';
    return line;
}

int config_text_split(char *line, char **ret_key, char **ret_value, struct error *error)
{
    line = text_trim(line);
    if (!*line || *line == '#' || *line == ';')
        return 0;
    if (*line == '[')
        return FAIL(error, -EINVAL, "this file has no sections: remove '%.64s'", line);

    char *equals = strchr(line, '=');
    if (!equals)
        return FAIL(error, -EINVAL, "'%.64s' has no '=': write key = value, or start a comment with #", line);
    *equals = '\0';

    char *key = text_trim(line);
    for (char *at = key; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    *ret_key = key;
    int r = unquote(text_trim(equals + 1), ret_value, error);
    return r < 0 ? r : 1;
}
