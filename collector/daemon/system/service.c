#include "daemon/system/service.h"

#include "daemon/system/inherited.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

static bool stopping;

int service_use_activated_socket(struct settings *settings, struct error *error)
{
    int fd = inherited_find(INHERITED_SOCKET);
    if (fd < 0)
        return 0;

    struct sockaddr_un address = { 0 };
    if (sd_is_socket_unix(fd, SOCK_STREAM, true, NULL, 0) <= 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof address - 1 }) < 0 ||
        address.sun_path[0] != '/')
        return FAIL(error, -EINVAL,
                    "the activated socket is not a listening stream socket in the file system: give "
                    "ociperf.socket one ListenStream=/PATH, and Accept=no");
    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        return FAIL(error, -errno, "cannot use the activated socket: %m");

    if (!text_equal(settings->socket, address.sun_path) &&
        !text_equal(settings->socket, PROTOCOL_DEFAULT_SOCKET))
        log_warning("the socket %s is not used, as systemd passed %s: change ListenStream in ociperf.socket",
                    settings->socket, address.sun_path);
    free(settings->socket);
    settings->socket = must_strdup(address.sun_path);
    settings->socket_is_activated = true;
    return 0;
}

void service_ready(sd_event *loop)
{
    int r = sd_event_set_watchdog(loop, true);
    if (r < 0)
        log_error("cannot feed systemd's watchdog: %s", strerror(-r));
    sd_notify(false, "READY=1");
}

void service_status(size_t containers)
{
    static size_t shown = SIZE_MAX;
    if (containers != shown && !stopping &&
        sd_notifyf(false, "STATUS=Counting %zu container%s", containers, containers == 1 ? "" : "s") >= 0)
        shown = containers;
}

void service_stopping(void)
{
    if (!stopping)
        sd_notify(false, "STOPPING=1\nSTATUS=Finishing the last profiles and files");
    stopping = true;
}
