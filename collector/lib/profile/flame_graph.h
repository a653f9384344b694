#pragma once

#include "lib/profile/report.h"

/* One HTML page that needs no other file. page/ has its markup, style and script. */
void flame_graph_write(const struct profile_report *report, struct buffer *out);
