/* Which kind of processor this is. The generic hardware events mean the same only within one kind. */
#pragma once

#include <stdio.h>

struct processor_kind {
    char name[64]; /* as GenuineIntel-6-85, or Arm's implementer and part as 0x41-0xd0c; else "unknown" */
};

/* That of the first CPU in the text of /proc/cpuinfo. */
struct processor_kind processor_kind_parse(FILE *cpuinfo);
struct processor_kind processor_kind_read(void);
