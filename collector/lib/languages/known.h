/* The languages whose own functions a profile names. */
#pragma once

#include "lib/languages/chain.h"

#include <stdbool.h>

/* What a frame is to the user's code. Stored profiles hold these numbers. */
enum frame_role {
    ROLE_PLAIN,
    ROLE_RUNTIME, /* the language's own: of interest where the user's code calls it, but not the reverse */
    ROLE_SCAFFOLDING, /* it only runs other code */
    ROLE_COUNT
};

struct language {
    const char *name;
    const char *frame_file;  /* the file of its frames in a profile */
    const char *file_names;  /* a pattern for the usual names of the file with its interpreter */
    const char *symbol;      /* a function that this file defines, whatever its name */
    const char *scaffolding; /* a pattern for such functions of that file; the others are ROLE_RUNTIME */
    bool shows_source;       /* a function's name says too little without its file's */

    /* How the names start of the symbols that its reader needs. NULL for all. */
    const char *const *prefixes;
    const char *hidden_symbol; /* one of those that some builds do not export; may be NULL */
};

extern const struct language languages[LANGUAGE_COUNT];

/* Each gives LANGUAGE_NONE if there is none. */
enum language_id language_of_path(const char *path);
enum language_id language_of_frame_file(const char *file);

/* Of a function in the interpreter's file. `name` may be NULL. */
enum frame_role language_role_of(enum language_id language, const char *name);
