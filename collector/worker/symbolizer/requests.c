#include "worker/symbolizer/requests.h"

#include "lib/base/cleanup.h"
#include "lib/protocol/packet.h"
#include "lib/protocol/worker_protocol.h"
#include "lib/sandbox/confinement.h"
#include "lib/text/warnings.h"

#include <stdarg.h>
#include <sys/socket.h>

void request_send(enum symbolizer_request_type type, const void *body, size_t size)
{
    struct iovec parts[] = { { &(uint32_t){ type }, sizeof(uint32_t) }, { (void *)body, size } };
    struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
    if (TEMP_FAILURE_RETRY(sendmsg(WORKER_CHANNEL_FD, &message, MSG_NOSIGNAL)) < 0)
        _exit(EXIT_SUCCESS);
    confinement_rest();
}

void request_warning(const char *format, ...)
{
    char text[WARNING_LENGTH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    request_send(SYMBOLIZER_WARNING, text, strlen(text));
}

static int receive(void *answer, size_t size)
{
    int fd = -1;
    if (packet_receive(WORKER_CHANNEL_FD, answer, size, &fd, &(size_t){ 1 }, 0) != (ssize_t)size)
        _exit(EXIT_SUCCESS);
    return fd;
}

int request_work(struct symbolizer_work *ret)
{
    request_send(SYMBOLIZER_WORK, NULL, 0);
    return receive(ret, sizeof *ret);
}

int request_file(enum symbolizer_request_type type, const char *path)
{
    if (strlen(path) >= PATH_MAX)
        return -1;
    request_send(type, path, strlen(path));
    return receive(&(char){ 0 }, 1);
}

bool request_memory(uint64_t bytes)
{
    char is_granted;
    request_send(SYMBOLIZER_MEMORY, &bytes, sizeof bytes);
    receive(&is_granted, 1);
    if (is_granted)
        confinement_allow_memory(bytes);
    return is_granted;
}

int request_download(const char *build_id, const char *for_path)
{
    int fd = -1, failure = 0;
    ssize_t sent = packet_send(WORKER_ASSISTANT_FD, build_id, strlen(build_id), NULL, 0, 0);
    if (sent == -EBADF || sent == -ENOTSOCK) /* it has no downloader */
        return -1;
    if (packet_receive(WORKER_ASSISTANT_FD, &failure, sizeof failure, &fd, &(size_t){ 1 }, 0) <= 0)
        request_warning("debuginfod is not asked: see the collector's log");
    else if (fd < 0 && failure != -ENOENT)
        request_warning("debuginfod gave no debug file for %.200s: %s", for_path, strerror(-failure));
    return fd;
}
