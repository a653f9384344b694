/* The tables in which HotSpot describes its own structs to debuggers. */
#pragma once

#include "worker/languages/exports.h"

/*
 * Fills `ret`, which is zeroed. "Type::member" gives an offset, or the address of a static member, "Type" a
 * size, and a constant's name its value. Each is an export's address, and its size is 1.
 */
void java_tables_read(struct exports *ret, const struct exports *exports, int memory);
