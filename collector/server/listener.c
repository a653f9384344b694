#include "server/listener.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/protocol/protocol.h"

#include <sys/socket.h>
#include <sys/stat.h>

static int open_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static int clear_path(const struct sockaddr_un *address, struct error *error)
{
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return FAIL(error, -EEXIST, "%s is there and is not a socket: move it, or choose another --socket",
                    path);

    AUTO_CLOSE int probe = open_socket();
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 || errno == EAGAIN)
        return FAIL(error, -EADDRINUSE,
                    "another collector listens at %s: stop it, or choose another --socket", path);
    if (errno != ECONNREFUSED || unlink(path) < 0)
        return FAIL(error, -errno, "cannot replace the socket %s: %m", path);
    return 0;
}

int listener_open(const char *path, mode_t mode, struct error *error)
{
    struct sockaddr_un address;
    int r = protocol_address(path, &address, error);
    if (r < 0)
        return r;
    r = file_make_parent(path, 0755);
    if (r < 0)
        return FAIL(error, r, "cannot make the folder of the socket %s: %m", path);
    r = clear_path(&address, error);
    if (r < 0)
        return r;

    /* The file gets the socket's mode, less the umask, which other threads depend on. */
    AUTO_CLOSE int fd = open_socket();
    if (fd < 0 || fchmod(fd, mode) < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
        chmod(path, mode) < 0 || listen(fd, SOMAXCONN) < 0)
        return FAIL(error, -errno, "cannot listen at %s: %m", path);
    return MOVE_FD(fd);
}

/* A datagram socket makes no connection: where a stream socket is bound, it gets EPROTOTYPE. */
bool listener_is_gone(const char *path)
{
    struct sockaddr_un address;
    struct error error;
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return probe >= 0 && protocol_address(path, &address, &error) == 0 &&
           connect(probe, (const struct sockaddr *)&address, sizeof address) < 0 &&
           (errno == ENOENT || errno == ENOTDIR || errno == ECONNREFUSED);
}
