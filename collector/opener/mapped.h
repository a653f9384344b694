/*
 * Finding the very file behind a mapping. Without a build id it must have the mapped inode and not have been
 * written since. One that is found by path must also be unchanged since five clock ticks before the mapping,
 * as time stamps lag.
 */
#pragma once

#include "lib/protocol/opener_protocol.h"

#include <sys/stat.h>

/* Where to look. Each is negative if it is absent. */
struct places {
    int member; /* opener/member.h */
    int member_root;
    int container_root;
};

/* Gives a descriptor, or a negative errno value: -ESTALE if only another file, or a changed one, is there. */
int mapped_open(const struct places *places, const struct opener_request *request, struct stat *ret_status);
