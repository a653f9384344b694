#pragma once

#include "lib/profile/report.h"

/* Sorted lines of `comm;outermost;…;innermost WEIGHT`, no two with the same stack. */
void folded_write(const struct profile_report *report, struct buffer *out);
