/* Whether mapping records may carry build ids without harm to other tools. */
#pragma once

#include <stdbool.h>

/*
 * From Linux 5.12 until a fix that distributions have each taken at their own time, perf_event_mmap_output
 * leaves PERF_RECORD_MISC_MMAP_BUILD_ID set for the events that come after one with `build_id`. Their readers
 * then take a device and inode for a build id. So this is true only if a trial shows that the flag stays put.
 */
bool build_ids_are_harmless(void);
