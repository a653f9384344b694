/* Where a result goes: checked before the work that makes it, and replaced only by a whole result. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#include <stdbool.h>

struct destination {
    const char *name; /* as it was given; NULL for standard output */
    char *path;       /* of the regular file to replace, or NULL */
    int fd;           /* of the pipe or device to write to, or -1 */
};

#define NO_DESTINATION ((struct destination){ .fd = -1 })

void destination_release(struct destination *destination);
#define AUTO_DESTINATION __attribute__((cleanup(destination_release)))

/* NULL and "-" are standard output. It leaves no file behind, and changes none. */
int destination_prepare(struct destination *destination, const char *name, struct error *error);

bool destination_is_terminal(const struct destination *destination);

/* Gives the exit status, having said why if the write failed. */
int destination_write(const struct destination *destination, const struct buffer *contents);

/* A regular file that is written bit by bit, and takes the place of the destination's once it is whole. */
struct draft {
    int fd;
    char *path; /* NULL while it has no name, so that not even SIGKILL leaves it behind */
};

/* Release it even if this fails. */
int draft_open(struct draft *ret, const struct destination *destination);
void draft_release(struct draft *draft);

/* If there was no such file, only its owner may read it. */
int draft_commit(struct draft *draft, const struct destination *destination);
