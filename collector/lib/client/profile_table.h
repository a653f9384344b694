#pragma once

#include "lib/profile/report.h"

enum table_split {
    SPLIT_NONE,
    SPLIT_BY_CONTAINER,
    SPLIT_BY_PROCESS,
    SPLIT_BY_THREAD /* by its name */
};

struct table_options {
    size_t rows; /* of each table, and the most tables of a split */
    bool sorts_by_total;
    enum table_split split;
};

/* What was sampled, the quality, and the functions with the most weight. */
void profile_table_write(const struct profile_report *report, struct table_options options,
                         struct buffer *out);

/* Just the lines on what was sampled and the quality. `what` stands before its name. */
void profile_table_describe(const struct profile_report *report, const char *what, struct buffer *out);

struct range_text {
    char text[128];
};

/* For a report that is of a range. */
struct range_text profile_range_text(const struct profile_report *report);
