/* The file that containers name as their hook. While it is missing, they can neither start nor be deleted. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct hook_file {
    char *path;
    bool is_copy; /* of the hook beside this program */
    bool is_fresh;
};

/* Makes the copy if it is old or gone. Fails unless the process `runtime` can execute the file. */
int hook_file_prepare(struct hook_file *file, pid_t runtime, struct error *error);
