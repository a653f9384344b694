/* The code that an entry covers. What the linker discarded, and so put at address 0, is left out. */
#pragma once

#include "worker/symbolizer/spans.h"
#include "worker/symbolizer/unit.h"

void ranges_add(const struct unit *unit, const struct entry *entry, uint64_t value, struct spans *spans);
bool ranges_cover(const struct unit *unit, const struct entry *entry, uint64_t address);
