/* What `why` and `top` show of a diagnosis: the verdict, the figures behind it, and the next step. */
#pragma once

#include "lib/client/diagnosis.h"

/* Sentences are broken to fit `width`. */
void why_report(json_object *run, struct ipc_trend ipc, size_t width, struct buffer *out);
