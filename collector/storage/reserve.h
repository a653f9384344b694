/* A file in the state folder that holds room for the last writes before an exit. Any thread may call these.
 */
#pragma once

#include "lib/base/macros.h"

#include <stdint.h>

#define RESERVE_FOR_HISTORY (64 * MIB)

/* Makes it large enough for the waiting runs and a state file of that size, as far as the disk has room. */
void reserve_fill(const char *folder, uint64_t state_size);

/* After a last write has failed: gives the room back, so that it can be tried again. */
void reserve_release(const char *folder);
