/* The reader for CPython 3.9 to 3.15. */
#pragma once

#include "worker/languages/reader.h"

int python_describe(struct interpreter *interpreter, const struct exports *exports, int memory,
                    struct error *error);
void python_name(const struct interpreter *interpreter, struct naming *naming, struct span key);
