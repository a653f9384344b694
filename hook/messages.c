#include "messages.h"

#include "lib/base/cleanup.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <syslog.h>

const char *messages_prefix = "ociperf-hook: ";

static struct iovec part(const char *text)
{
    return (struct iovec){ .iov_base = (void *)text, .iov_len = strlen(text) };
}

/* syslog(3) would wait for a logger that is stuck. */
static int send_to_system_log(int type, int priority, const char *line)
{
    static const struct sockaddr_un address = { .sun_family = AF_UNIX, .sun_path = "/dev/log" };
    int code = LOG_DAEMON | LOG_PRI(priority);
    const char header[] = { '<', (char)('0' + code / 10), (char)('0' + code % 10), '>', '\0' };
    struct iovec parts[] = { part(header), part(messages_prefix), part(line), part("\n") };
    struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) - (type == SOCK_DGRAM) };

    AUTO_CLOSE int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
        sendmsg(fd, &message, MSG_NOSIGNAL) < 0)
        return -errno;
    return 0;
}

/* O_NONBLOCK would change the runtime's own descriptor too. A pipe that polls as writable takes a line. */
static int write_to_stderr(int priority, const char *line)
{
    struct pollfd output = { .fd = STDERR_FILENO, .events = POLLOUT };
    struct iovec parts[] = { part(messages_prefix), part(priority == LOG_WARNING ? "warning: " : ""),
                             part(line), part("\n") };

    if (poll(&output, 1, 0) <= 0 || output.revents != POLLOUT)
        return -EAGAIN;
    return writev(STDERR_FILENO, parts, ARRAY_SIZE(parts)) < 0 ? -errno : 0;
}

void messages_write(int priority, const char *line)
{
    if (send_to_system_log(SOCK_DGRAM, priority, line) == -EPROTOTYPE)
        send_to_system_log(SOCK_STREAM, priority, line);
    write_to_stderr(priority, line);
}
