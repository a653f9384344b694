/* A failure in words, for the top caller to show. Functions still return a negative errno value. */
#pragma once

#include "lib/base/macros.h"

#include <errno.h>

struct error {
    char text[1024];
};

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts "CONTEXT: " before the text. */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sets the text and gives `code`, which is also what %m stands for: return FAIL(error, -errno, "...: %m"); */
#define FAIL(error, code, ...)                                                                               \
    ({                                                                                                       \
        int code_ = (code);                                                                                  \
        errno = -code_;                                                                                      \
        error_format(error, __VA_ARGS__);                                                                    \
        code_ < 0 ? code_ : -EIO;                                                                            \
    })
