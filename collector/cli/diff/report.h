/* A comparison as a table, or in the form of schema/diff.schema.json. */
#pragma once

#include "cli/diff/comparison.h"

void comparison_report(const struct comparison *comparison, struct buffer *out);
void comparison_report_json(const struct comparison *comparison, struct buffer *out);
