#include "server/peer.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"

#include <sys/socket.h>

static bool has_group(int socket_fd, gid_t wanted)
{
    socklen_t size = 0;
    if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) == 0 || errno != ERANGE)
        return false;
    AUTO_FREE gid_t *groups = must_calloc(1, size);
    if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        return false;

    for (size_t i = 0; i < size / sizeof *groups; i++)
        if (groups[i] == wanted)
            return true;
    return false;
}

int peer_identify(int socket_fd, gid_t reader_group, struct caller *ret)
{
    struct ucred peer;
    if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) < 0)
        return -errno;
    ret->uid = peer.uid;
    ret->sees_all = peer.uid == 0 || (reader_group != NO_READER_GROUP &&
                                      (peer.gid == reader_group || has_group(socket_fd, reader_group)));
    return 0;
}
