#include "lib/protocol/protocol.h"

#include "lib/text/json_output.h"

#include <stdlib.h>
#include <sys/socket.h>

const char *protocol_socket_path(const char *flag)
{
    const char *variable = getenv("OCIPERF_SOCKET");
    if (flag)
        return flag;
    return variable && *variable ? variable : PROTOCOL_DEFAULT_SOCKET;
}

int protocol_address(const char *path, struct sockaddr_un *ret, struct error *error)
{
    size_t length = strlen(path);
    if (length == 0)
        return FAIL(error, -EINVAL, "the socket's path is empty: give one such as " PROTOCOL_DEFAULT_SOCKET);
    if (length >= sizeof ret->sun_path)
        return FAIL(error, -ENAMETOOLONG,
                    "the socket's path is longer than %zu bytes, choose a shorter one: %s",
                    sizeof ret->sun_path - 1, path);
    *ret = (struct sockaddr_un){ .sun_family = AF_UNIX };
    memcpy(ret->sun_path, path, length);
    return 0;
}

void protocol_open_request(struct buffer *out, const char *name)
{
    json_open_object(out, NULL);
    json_put_unsigned(out, "version", PROTOCOL_VERSION);
    json_put_string(out, "request", name);
}
