#include "nri/probes.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <netinet/tcp.h>

int probes_listen(union address *address, struct error *error)
{
    AUTO_CLOSE int fd = address_listen(address, error);
    if (fd < 0)
        return fd;

    /* The kernel holds a client back until its request is there, for this many seconds. */
    const int patience = 30;
    if (setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &patience, sizeof patience) < 0)
        return FAIL(error, -errno, "cannot listen for probes: %m");
    return MOVE_FD(fd);
}

void probes_answer(int listener, bool is_ready)
{
    char request[4 * KIB] = { 0 };
    AUTO_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client < 0 || recv(client, request, sizeof request - 1, 0) <= 0)
        return;

    const char *status = "404 Not Found";
    if (text_after(request, "GET /healthz "))
        status = "200 OK";
    else if (text_after(request, "GET /readyz "))
        status = is_ready ? "200 OK" : "503 Service Unavailable";
    AUTO_FREE char *answer = must_format("HTTP/1.0 %s\r\nContent-Length: 0\r\n\r\n", status);
    send(client, answer, strlen(answer), MSG_NOSIGNAL);
}
