/* What would give a profile its missing names and callers, for the program that it is of. */
#pragma once

#include "lib/profile/report.h"

/* Each adds a hint if a remedy is known. `entry` is a stack that has the lack, in that file. */
void remedy_unnamed(const struct profile_report *report, const struct profile_entry *entry, const char *file,
                    struct warnings *hints);
void remedy_cut(const struct profile_report *report, const struct profile_entry *entry, const char *file,
                struct warnings *hints);
