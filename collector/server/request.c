#include "server/request.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/kernel/pidfd.h"

#include <sys/socket.h>

#define READ_SIZE (8 * KIB)

void request_release(struct request *request)
{
    while (request->fd_count > 0)
        close_fd(&request->fds[--request->fd_count]);
    buffer_release(&request->input);
    json_object_put(MOVE(request->body));
    request->name = NULL;
}

static int keep_descriptors(struct request *request, struct msghdr *message, struct error *error)
{
    for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header; header = CMSG_NXTHDR(message, header)) {
        if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t i = 0; i < (header->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
            int *fd = &request->fds[request->fd_count++];
            memcpy(fd, CMSG_DATA(header) + i * sizeof *fd, sizeof *fd);
            /* Neither check asks anything of a file system. */
            request->needs_async_close |=
                request->caller.uid != 0 && !pidfd_is_valid(*fd) && !file_is_folder(*fd);
        }
    }

    if (request->fd_count > PROTOCOL_DESCRIPTORS_MAX)
        return FAIL(error, -E2BIG, "a request carries at most %d descriptors", PROTOCOL_DESCRIPTORS_MAX);
    if (request->needs_async_close)
        return FAIL(error, -EBADF, "a request's descriptors must be folders or pidfds");
    if (message->msg_flags & MSG_CTRUNC)
        return FAIL(error, -EMFILE,
                    "the request's descriptors did not arrive: raise the collector's limit (ulimit -n)");
    return 0;
}

int request_receive(struct request *request, int socket_fd, struct error *error)
{
    for (;;) {
        union {
            struct cmsghdr header;
            char room[CMSG_SPACE(REQUEST_DESCRIPTORS_ROOM * sizeof(int))];
        } control;
        char *bytes = buffer_reserve(&request->input, READ_SIZE);
        struct iovec part = { .iov_base = bytes, .iov_len = READ_SIZE };
        struct msghdr message = {
            .msg_iov = &part,
            .msg_iovlen = 1,
            .msg_control = &control,
            .msg_controllen = CMSG_LEN((REQUEST_DESCRIPTORS_ROOM - request->fd_count) * sizeof(int)),
        };

        ssize_t size = recvmsg(socket_fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (size < 0)
            return errno == EAGAIN ? 0 : FAIL(error, -errno, "cannot read the request: %m");
        int r = keep_descriptors(request, &message, error);
        if (r < 0)
            return r;
        if (size == 0)
            return request->input.length > 0 ? 1 : FAIL(error, -ENODATA, "the request is empty");

        const char *newline = memchr(bytes, '\n', (size_t)size);
        buffer_commit(&request->input, newline ? (size_t)(newline - bytes) : (size_t)size);
        size_t limit = request->limits.request ?: PROTOCOL_REQUEST_MAX;
        if (request->input.length >= limit)
            return FAIL(error, -EMSGSIZE,
                        "the request is larger than the limit of %zu bytes (max-request-size)", limit);
        if (newline)
            return 1;
    }
}

static const char *descriptor_name(const struct request *request, size_t index)
{
    json_object *name =
        json_object_array_get_idx(json_member(request->body, "descriptors", json_type_array), index);
    return json_object_is_type(name, json_type_string) ? json_object_get_string(name) : NULL;
}

static int check_descriptor_names(const struct request *request, struct error *error)
{
    size_t named = json_length(json_member(request->body, "descriptors", json_type_array));
    if (named != request->fd_count)
        return FAIL(error, -EBADMSG,
                    "the request names %zu descriptors and carries %zu: list each in 'descriptors'", named,
                    request->fd_count);

    for (size_t i = 0; i < named; i++) {
        const char *name = descriptor_name(request, i);
        if (!name)
            return FAIL(error, -EBADMSG, "'descriptors' must be a list of names");
        for (size_t j = 0; j < i; j++)
            if (text_equal(name, descriptor_name(request, j) ?: ""))
                return FAIL(error, -EBADMSG, "'descriptors' names '%.32s' twice", name);
    }
    return 0;
}

int request_parse(struct request *request, struct error *error)
{
    int r = json_parse(buffer_text(&request->input), request->input.length, json_type_object, &request->body,
                       error);
    if (r < 0) {
        error_prefix(error, "the request cannot be read");
        return r;
    }

    uint64_t version;
    if (!json_unsigned(request->body, "version", &version))
        return FAIL(error, -EBADMSG, "the request has no version: send \"version\": %d", PROTOCOL_VERSION);
    if (version != PROTOCOL_VERSION)
        return FAIL(
            error, -EPROTONOSUPPORT,
            "the request has version %ju and this collector knows version %d: use programs of one release",
            (uintmax_t)version, PROTOCOL_VERSION);
    request->name = json_string(request->body, "request");
    if (!request->name)
        return FAIL(error, -EBADMSG, "the request does not say what it is: name it in 'request'");
    return check_descriptor_names(request, error);
}

int request_take_descriptor(struct request *request, const char *name)
{
    for (size_t i = 0; i < request->fd_count; i++)
        if (text_equal(descriptor_name(request, i) ?: "", name))
            return MOVE_FD(request->fds[i]);
    return -1;
}

int request_text(const struct request *request, const char *key, size_t limit, char **ret,
                 struct error *error)
{
    json_object *member = json_member(request->body, key, json_type_string);
    size_t length = (size_t)json_object_get_string_len(member);

    /* The limit is on what is kept, where an invalid byte takes three. One more character shows an excess. */
    AUTO_FREE char *text = text_valid_copy(json_object_get_string(member) ?: "", length, limit + 4);
    if (length == 0 || strlen(text) > limit)
        return FAIL(error, -EBADMSG, "the request's '%s' must be a string of 1 to %zu bytes", key, limit);
    *ret = MOVE(text);
    return 0;
}
