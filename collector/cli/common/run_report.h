/* One run in full, in the manner of perf stat. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/measure.h"
#include "lib/text/json_input.h"

void run_report(json_object *run, struct buffer *out);

/* Its marks and warnings, after an empty line. */
void run_report_remarks(json_object *run, struct buffer *out);

/* What to know beside a measure, such as its limit: a text to free, or NULL. */
char *run_measure_detail(json_object *run, enum measure measure);
