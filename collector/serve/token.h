/* The secret that clients must send. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stddef.h>

#define TOKEN_MIN 16
#define TOKEN_MAX 1024

struct token {
    char text[TOKEN_MAX]; /* padded with zeros */
    size_t length;
};

int token_read(const char *path, struct token *ret, struct error *error);

/* Reads the token in the user's own state folder, which it makes the first time. `ret_path` is the file. */
int token_keep_own(struct token *ret, char **ret_path, struct error *error);

/* Takes `Bearer TOKEN`, and for browsers and pprof, which cannot send that, `Basic` with it as the password.
 */
bool token_admits(const struct token *token, const char *authorization);
