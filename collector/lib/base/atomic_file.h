/* Replaces a file so that its readers see the old contents or the new, never a part. */
#pragma once

#include "lib/base/buffer.h"

#include <stdbool.h>
#include <sys/types.h>

struct atomic_file {
    struct buffer pending; /* add the contents here */
    int fd;
    int failure;
    char *path;
    char *temporary_path;
};

/* Opens PATH.tmp, a suffix that neither node_exporter nor an engine reads. Failures show at the commit. */
void atomic_file_begin(struct atomic_file *file, const char *path, mode_t mode);

/* Before anything is written. */
void atomic_file_set_group(struct atomic_file *file, gid_t group);

/* Writes what is pending if it is much, so that a large file never stands in memory whole. */
void atomic_file_drain(struct atomic_file *file);

/* Puts the file in place, or leaves the old one and gives the first failure. `durable` waits for the disk. */
int atomic_file_commit(struct atomic_file *file, bool durable);
