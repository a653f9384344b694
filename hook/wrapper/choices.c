#include "wrapper/choices.h"

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/text/config_text.h"

#include <stdlib.h>

static void choose(char **choice, const char *value)
{
    if (!*choice && value && *value)
        *choice = must_strdup(value);
}

void choices_read(struct choices *ret)
{
    *ret = (struct choices){ 0 };
    choose(&ret->runtime, getenv("OCIPERF_RUNTIME"));
    choose(&ret->socket, getenv("OCIPERF_SOCKET"));

    const char *path = getenv("OCIPERF_CONFIG");
    AUTO_BUFFER struct buffer text = { 0 };
    if (file_read_at(AT_FDCWD, path && *path ? path : CONFIG_DEFAULT_PATH, CONFIG_SIZE_MAX, &text) < 0 ||
        text.length == 0)
        return;

    char *rest = config_text_start(text.data);
    for (char *line, *key, *value; (line = config_text_line(&rest));) {
        struct error error;
        if (config_text_split(line, &key, &value, &error) <= 0)
            continue;
        if (text_equal(key, "runtime"))
            choose(&ret->runtime, value);
        else if (text_equal(key, "socket"))
            choose(&ret->socket, value);
    }
}

void choices_release(struct choices *choices)
{
    free(choices->runtime);
    free(choices->socket);
}
