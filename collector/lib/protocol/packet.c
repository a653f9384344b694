#include "lib/protocol/packet.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(PACKET_SENT_DESCRIPTORS_MAX * sizeof(int))];
};

ssize_t packet_send(int socket_fd, const void *bytes, size_t size, const int *fds, size_t count, int flags)
{
    union control control = { 0 };
    struct iovec part = { .iov_base = (void *)bytes, .iov_len = size };
    struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

    if (count > PACKET_SENT_DESCRIPTORS_MAX)
        return -E2BIG;
    if (count > 0) {
        control.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(count * sizeof *fds),
                                           .cmsg_level = SOL_SOCKET,
                                           .cmsg_type = SCM_RIGHTS };
        memcpy(control.room + CMSG_LEN(0), fds, count * sizeof *fds);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(count * sizeof *fds);
    }
    ssize_t sent = sendmsg(socket_fd, &message, flags | MSG_NOSIGNAL);
    return sent < 0 ? -errno : sent;
}

ssize_t packet_receive(int socket_fd, void *bytes, size_t size, int *fds, size_t *count, int flags)
{
    union control control;
    size_t room = *count < PACKET_SENT_DESCRIPTORS_MAX ? *count : PACKET_SENT_DESCRIPTORS_MAX;
    struct iovec part = { .iov_base = bytes, .iov_len = size };
    struct msghdr message = { .msg_iov = &part,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = room > 0 ? CMSG_LEN(room * sizeof *fds) : 0 };

    *count = 0;
    ssize_t received = recvmsg(socket_fd, &message, flags | MSG_CMSG_CLOEXEC);
    if (received < 0)
        return -errno;
    if (message.msg_controllen >= CMSG_LEN(sizeof *fds) && control.header.cmsg_type == SCM_RIGHTS) {
        *count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof *fds;
        memcpy(fds, control.room + CMSG_LEN(0), *count * sizeof *fds);
    }
    return received;
}
