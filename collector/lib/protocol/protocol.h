/* What both ends of the collector's socket agree on. docs/reference/protocol.md describes it. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#include <sys/un.h>

#define PROTOCOL_VERSION 1
#define PROTOCOL_DEFAULT_SOCKET "/run/ociperf/ociperf.sock"

/* Beside the socket is one that only root can reach, so that it never waits behind users in a backlog. */
#define PROTOCOL_ROOT_SOCKET_SUFFIX ".root"

#define PROTOCOL_REQUEST_MAX (256 * KIB)
#define PROTOCOL_REPLY_LINE_MAX (4 * MIB)
#define PROTOCOL_DESCRIPTORS_MAX 4

/* The event of an off-CPU profile, in its header. */
#define PROTOCOL_OFF_CPU "off-cpu"

#define PROTOCOL_ANNOTATION_PREFIX "io.ociperf."

/* A pod's `container` for its sandbox. The kubelet's metrics have used it, and no container can have it. */
#define PROTOCOL_POD_SANDBOX "POD"

/* In bytes. A longer id is rejected; the collector cuts the other texts, with a warning. */
#define PROTOCOL_ID_MAX 256
#define PROTOCOL_NAME_MAX 256
#define PROTOCOL_IMAGE_MAX 512
#define PROTOCOL_CONTAINER_MAX 512 /* as people name one: NAMESPACE/POD/NAME takes up to 381 */
#define PROTOCOL_PATH_MAX 4096
#define PROTOCOL_ANNOTATIONS_MAX (32 * KIB) /* the keys and values that one registration carries */
#define PROTOCOL_NAMESPACES_MAX 16

/* `flag` unless it is NULL, else $OCIPERF_SOCKET, else the default. */
const char *protocol_socket_path(const char *flag);

int protocol_address(const char *path, struct sockaddr_un *ret, struct error *error);

/* Opens a request's object with its version and name. Add the other members, then json_close_line. */
void protocol_open_request(struct buffer *out, const char *name);
