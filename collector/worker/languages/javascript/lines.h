/* The line of a frame in V8. Unlike its name, that is read from the process after the sample. */
#pragma once

#include "lib/languages/javascript.h"
#include "worker/languages/reader.h"

/* 0 if it is unknown. */
uint32_t javascript_line_of(const struct interpreter *interpreter, struct naming *naming,
                            const struct javascript_frame *frame);
