/* Cleanup that is tied to a variable's scope, and explicit handing over of ownership. */
#pragma once

#include "lib/base/macros.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static inline void cleanup_free(void *pointer)
{
    free(*(void **)pointer);
}

/* Closes *fd if it is open, and leaves it -1. errno is kept. */
static inline void close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void cleanup_fclose(FILE **file)
{
    if (*file)
        fclose(*file);
}

static inline void cleanup_closedir(DIR **directory)
{
    if (*directory)
        closedir(*directory);
}

#define AUTO_FREE __attribute__((cleanup(cleanup_free)))
#define AUTO_CLOSE __attribute__((cleanup(close_fd)))
#define AUTO_FCLOSE __attribute__((cleanup(cleanup_fclose)))
#define AUTO_CLOSEDIR __attribute__((cleanup(cleanup_closedir)))

/* After DEFINE_AUTO(thing, thing_free), `AUTO(thing) *t = ...` declares a struct thing * that frees itself.
 */
#define DEFINE_AUTO(type, release)                                                                           \
    static inline UNUSED void type##_cleanup(struct type **pointer)                                          \
    {                                                                                                        \
        if (*pointer)                                                                                        \
            release(*pointer);                                                                               \
    }
#define AUTO(type) __attribute__((cleanup(type##_cleanup))) struct type

#define MOVE(pointer)                                                                                        \
    ({                                                                                                       \
        typeof(pointer) moved_ = (pointer);                                                                  \
        (pointer) = NULL;                                                                                    \
        moved_;                                                                                              \
    })

#define MOVE_FD(fd)                                                                                          \
    ({                                                                                                       \
        int moved_ = (fd);                                                                                   \
        (fd) = -1;                                                                                           \
        moved_;                                                                                              \
    })
