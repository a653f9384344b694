/*
 * Opening and copying a container's files. Each function gives a descriptor, or a negative errno value. An
 * overlay counts as local, whatever its layers are on.
 */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/macros.h"

#include <sys/stat.h>

#define FILE_COPY_MAX (256 * MIB)

/* Opens what an O_PATH descriptor stands for. -EINVAL, before any open, if that is no ordinary file. */
int files_open(int handle, struct stat *ret_status);

/* The same for a path within `root`, which may be absent. */
int files_open_in(int root, const char *path, struct stat *ret_status);

/* A sealed copy of at most `length` bytes. */
int files_copy(int fd, uint64_t offset, uint64_t length);

/* The same file if it is on a local file system, else a copy. -EFBIG past FILE_COPY_MAX. */
int files_make_safe(int fd, const struct stat *status);

bool files_is_on_overlay(int fd);

static inline uint64_t files_time(struct timespec time)
{
    return time.tv_sec < 0 ? 0 : (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* How long before a change its time stamp may lie: a tick, and more when a virtual CPU misses some. */
static inline uint64_t files_time_lag(void)
{
    struct timespec tick = { 0 };
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    return 5 * files_time(tick);
}
