/* A line on standard error, if that is a terminal, that shows how far a recording has come. */
#pragma once

#include <stdint.h>

/* Until progress_end, a logged message first wipes the line. */
void progress_begin(uint64_t duration);
void progress_update(void);
void progress_end(void);
