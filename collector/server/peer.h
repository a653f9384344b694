/* Who is at the other end of a connection. A rootless hook sees itself as root: only the socket tells. */
#pragma once

#include "lib/model/caller.h"

#define NO_READER_GROUP ((gid_t)-1)

int peer_identify(int socket_fd, gid_t reader_group, struct caller *ret);
