/* Bytes with descriptors on a Unix socket. Each gives a size or a negative errno value. */
#pragma once

#include <sys/types.h>

#define PACKET_DESCRIPTORS_MAX 16       /* that a message of the protocols has */
#define PACKET_SENT_DESCRIPTORS_MAX 253 /* the kernel's limit */

ssize_t packet_send(int socket_fd, const void *bytes, size_t size, const int *fds, size_t count, int flags);

/* `count` is the room in `fds`, and then how many came. Any past the room are closed. */
ssize_t packet_receive(int socket_fd, void *bytes, size_t size, int *fds, size_t *count, int flags);
