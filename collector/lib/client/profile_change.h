/* How a report's functions differ from those of its base. */
#pragma once

#include "lib/client/profile_table.h"

/* The functions that gained most, and then those that lost most. */
void profile_change_write(const struct profile_report *report, struct table_options options,
                          struct buffer *out);

/* Such as "parse by 120.0ms, walk by 8.0ms", of those that grew by more than chance. Adds nothing if none
 * did. */
void profile_change_name_growth(const struct profile_report *report, size_t most, struct buffer *out);
