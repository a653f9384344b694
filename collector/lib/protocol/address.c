#include "lib/protocol/address.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/text/parse.h"

#include <arpa/inet.h>

#define BACKLOG 128

int address_parse(const char *text, union address *ret, struct error *error)
{
    const char *colon = strrchr(text, ':');
    uint64_t port;
    if (colon && colon > text && parse_number(colon + 1, 0, UINT16_MAX, &port, error) == 0) {
        bool is_v6 = text[0] == '[' && colon[-1] == ']';
        AUTO_FREE char *host = must_strndup(text + is_v6, (size_t)(colon - text) - (is_v6 ? 2 : 0));

        memset(ret, 0, sizeof *ret);
        ret->any.sa_family = is_v6 ? AF_INET6 : AF_INET;
        *(is_v6 ? &ret->v6.sin6_port : &ret->v4.sin_port) = htons((uint16_t)port);
        if (is_v6 ? inet_pton(AF_INET6, host, &ret->v6.sin6_addr) == 1
                  : inet_pton(AF_INET, text_equal(host, "localhost") ? "127.0.0.1" : host,
                              &ret->v4.sin_addr) == 1)
            return 0;
    }
    return FAIL(
        error, -EINVAL,
        "'%.128s' is not an IP address and a port, such as 127.0.0.1:9747, [::1]:9747, or 0.0.0.0:9747 "
        "for every interface",
        text);
}

struct address_text address_format(const union address *address)
{
    struct address_text result;
    char host[INET6_ADDRSTRLEN];
    if (address->any.sa_family == AF_INET6)
        snprintf(result.text, sizeof result.text, "[%s]:%hu",
                 inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host),
                 ntohs(address->v6.sin6_port));
    else
        snprintf(result.text, sizeof result.text, "%s:%hu",
                 inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host), ntohs(address->v4.sin_port));
    return result;
}

int address_listen(union address *address, struct error *error)
{
    struct address_text name = address_format(address);
    socklen_t size = address->any.sa_family == AF_INET6 ? sizeof address->v6 : sizeof address->v4;
    const int on = 1;

    AUTO_CLOSE int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(fd, &address->any, size) < 0 || listen(fd, BACKLOG) < 0 ||
        getsockname(fd, &address->any, &size) < 0)
        return FAIL(error, -errno, "cannot listen on %s: %m. Choose another address with --listen",
                    name.text);
    return MOVE_FD(fd);
}
