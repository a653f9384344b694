/* The formats of a profile, by name or by a file's suffix. */
#pragma once

#include "lib/client/profile_table.h"

#define PROFILE_FORMAT_NAMES "top, folded, pprof or html"

enum profile_format {
    PROFILE_TOP,
    PROFILE_FOLDED,
    PROFILE_PPROF,
    PROFILE_HTML
};

/* Both leave *ret alone if they find none. */
bool profile_format_named(const char *name, enum profile_format *ret);
bool profile_format_of_path(const char *path, enum profile_format *ret);

void profile_render(const struct profile_report *report, enum profile_format format,
                    struct table_options table, struct buffer *out);
