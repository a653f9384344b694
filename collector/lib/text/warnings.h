/* A short list of things that were passed over, to be shown with a result. A zeroed struct is empty. */
#pragma once

#include "lib/base/buffer.h"

#define WARNINGS_MAX 16
#define WARNING_LENGTH_MAX 512

struct warnings {
    char **texts;
    size_t count;
};

void warnings_release(struct warnings *warnings);

/* A repeated text is kept once. The last place is kept for saying that there were more. */
void warnings_add(struct warnings *warnings, const char *format, ...) PRINTF_LIKE(2, 3);

/* As the member "warnings". */
void warnings_put_json(const struct warnings *warnings, struct buffer *out);
