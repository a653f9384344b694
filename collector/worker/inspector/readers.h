/* Takes each language to its reader. */
#pragma once

#include "worker/languages/reader.h"

/* For the language of `interpreter->layout`. */
int readers_describe(struct interpreter *interpreter, const struct exports *exports, int memory,
                     struct error *error);

/* From a chain to a struct named_chain and its items, of at most INSPECTOR_MESSAGE_MAX bytes. */
void readers_name_chain(const struct interpreter *interpreter, struct naming *naming, struct span chain);
