#include "lib/text/warnings.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/text/json_output.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void warnings_release(struct warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        free(warnings->texts[i]);
    free(warnings->texts);
    *warnings = (struct warnings){ 0 };
}

void warnings_add(struct warnings *warnings, const char *format, ...)
{
    char text[WARNING_LENGTH_MAX + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    if (warnings->count == WARNINGS_MAX)
        return;
    AUTO_FREE char *valid = text_valid_copy(text, strlen(text), WARNING_LENGTH_MAX);
    for (size_t i = 0; i < warnings->count; i++)
        if (text_equal(warnings->texts[i], valid))
            return;
    char *kept = warnings->count < WARNINGS_MAX - 1
                     ? MOVE(valid)
                     : must_format("there are more warnings; only the first %d are kept", WARNINGS_MAX - 1);
    *ARRAY_APPEND(warnings->texts, warnings->count) = kept;
}

void warnings_put_json(const struct warnings *warnings, struct buffer *out)
{
    json_open_array(out, "warnings");
    for (size_t i = 0; i < warnings->count; i++)
        json_put_string(out, NULL, warnings->texts[i]);
    json_close_array(out);
}
